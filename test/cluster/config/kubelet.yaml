apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: "NODE_IP"
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
clusterDNS: ["FIRST_IP"]
clusterDomain: cluster.local
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
evictionHard: {memory.available: 100Mi, nodefs.available: 0%, imagefs.available: 0%}
failSwapOn: false
imageGCHighThresholdPercent: 100 # A collected image could not be pulled again.
kubeAPIQPS: 500
kubeAPIBurst: 1000
maxPods: 250
oomScoreAdj: 0
podLogsDir: NODE_FOLDER/pods
resolvConf: ""
volumePluginDir: /run/cluster/flex
