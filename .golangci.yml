version: "2"

run:
  build-tags: [grpcnotrace, e2e, soak]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - loggercheck
    - makezero
    - mirror
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # The import directions of docs/internals/architecture.md. An import must pass every rule that covers its file, and the
    # longest prefix that matches it decides. What is not listed is refused, so a new package is covered from the start.
    depguard:
      rules:
        components:
          list-mode: lax
          files: [$all, "!${base-path}/cmd/simmer-server/**", "!${base-path}/test/**"]
          deny:
            - pkg: simmer.dev/simmer/
              desc: only simmer-server imports a running component; the others meet it through api/ and internal/rpc
          allow:
            - simmer.dev/simmer/api
            - simmer.dev/simmer/certs
            - simmer.dev/simmer/injector
            - simmer.dev/simmer/internal/
            - simmer.dev/simmer/manifests
            - simmer.dev/simmer/runtimes
            - simmer.dev/simmer/router/local # A library, for simmer run.
            # The compiler keeps each of these to its owner.
            - simmer.dev/simmer/builder/internal/
            - simmer.dev/simmer/cmd/
            - simmer.dev/simmer/fetcher-sidecar/internal/
            - simmer.dev/simmer/krm/internal/
            - simmer.dev/simmer/poolctl/internal/
            - simmer.dev/simmer/router/internal/
            - simmer.dev/simmer/store/internal/
            - simmer.dev/simmer/triggers/internal/
            - simmer.dev/simmer/webhook/internal/
        api:
          list-mode: lax
          files: ["${base-path}/api/**"]
          deny:
            - pkg: simmer.dev/simmer/
              desc: everything imports api/, so it imports nothing else of Simmer's
          allow: [simmer.dev/simmer/api]
        pure:
          list-mode: strict
          files:
            - ${base-path}/injector/**
            - ${base-path}/internal/policy/*.go
            - ${base-path}/internal/spec/pooltemplate/**
            - ${base-path}/poolctl/internal/core/**
            - ${base-path}/poolctl/internal/liveness/**
            - "!$test"
          deny:
            - {pkg: crypto/tls, desc: &pure "this package only decides; its caller does the I/O"}
            - {pkg: io/ioutil, desc: *pure}
            - {pkg: log, desc: *pure}
            - {pkg: net/http, desc: *pure}
            - {pkg: os, desc: *pure}
            - {pkg: syscall, desc: *pure}
          allow:
            - $gostd
            - github.com/agnivade/levenshtein
            - github.com/evanphx/json-patch/
            - github.com/google/go-containerregistry/pkg/name
            - gomodules.xyz/jsonpatch/
            - google.golang.org/protobuf/
            - k8s.io/api/
            - k8s.io/apimachinery/
            - k8s.io/utils/ptr
            - simmer.dev/simmer/api
            - simmer.dev/simmer/internal/x/backoff
            - simmer.dev/simmer/internal/x/clip
            - simmer.dev/simmer/internal/x/prose
            - simmer.dev/simmer/internal/spec/configuration
            - simmer.dev/simmer/runtimes/exec/exechandler
            - simmer.dev/simmer/internal/spec/fieldcheck
            - simmer.dev/simmer/runtimes
            - simmer.dev/simmer/internal/spec/pooltemplate
            - simmer.dev/simmer/internal/source/prepare
            - simmer.dev/simmer/poolctl/internal/liveness
            - simmer.dev/simmer/internal/rpc/principal
            - simmer.dev/simmer/internal/rpc
            - simmer.dev/simmer/internal/slots/sizing
            - simmer.dev/simmer/internal/spec/triggerspec
        # TestTheBinaryLinksNoKubernetesLibrary covers what the fetcher imports indirectly.
        fetcher:
          list-mode: lax
          files: ["${base-path}/fetcher-sidecar/**"]
          deny:
            - {pkg: k8s.io/, desc: &small "the fetcher runs in every pool pod, so it stays small and has no API client"}
            - {pkg: sigs.k8s.io/, desc: *small}
            - {pkg: simmer.dev/simmer/api/v1alpha1, desc: *small}
        product:
          list-mode: lax
          files: [$all, "!$test", "!${base-path}/test/**", "!${base-path}/**/*test/*.go"]
          deny:
            - {pkg: simmer.dev/simmer/test/, desc: &tests "only tests import this"}
            - {pkg: simmer.dev/simmer/cmd/simmer/internal/command/commandtest, desc: *tests}
            - {pkg: simmer.dev/simmer/internal/testutil/certtest, desc: *tests}
            - {pkg: simmer.dev/simmer/internal/testutil/natstest, desc: *tests}
            - {pkg: simmer.dev/simmer/internal/testutil/netpoltest, desc: *tests}
            - {pkg: simmer.dev/simmer/internal/testutil/origintest, desc: *tests}
            - {pkg: simmer.dev/simmer/internal/testutil/s3test, desc: *tests}
            - {pkg: testing, desc: *tests}
    errcheck:
      # The response is already on its way: nobody is left to tell.
      exclude-functions:
        - (net/http.ResponseWriter).Write
    # What the pure packages must not use of the packages that they may import.
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer)$
          msg: this package reads no clock; its caller passes the time
        - pattern: ^(net\.(Dial|Listen|Lookup|Resolve)|fmt\.(Print|Scan))
          msg: this package only decides; its caller does the I/O
    govet:
      enable: [nilness, unusedwrite]
    modernize:
      # omitempty on a struct makes the field optional in a CRD's schema.
      disable: [omitzero]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [bodyclose, forbidigo, unparam]
      - path-except: ^(injector|internal/policy|internal/spec/pooltemplate|poolctl/internal/(core|liveness))/[^/]*$
        linters: [forbidigo]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [simmer.dev/simmer]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
