version: 0.1
log: {level: warn, accesslog: {disabled: true}}
http: {addr: "FIRST_HOST:5000"}
storage: {filesystem: {rootdirectory: /run/cluster/registry}}
