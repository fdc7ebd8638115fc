# Go's settings for make, the scripts and .dev/env, so that all of them share one build cache.
# shellcheck shell=bash

# Debug information would only be stripped.
export CGO_ENABLED=0 GOFLAGS="-trimpath -buildvcs=false -tags=grpcnotrace -gcflags=all=-dwarf=false"

# These clients are half of all the code to compile, and no call or cold start spends time in them.
# Unoptimized, they compile in two thirds of the time. The last pattern that matches a package wins.
for pattern in k8s.io/client-go/{applyconfigurations,informers,kubernetes,listers} k8s.io/api k8s.io/kubectl \
  github.com/{aws,go-git,google/gnostic-models,tetratelabs} helm.sh oras.land sigs.k8s.io/kustomize/api; do
  GOFLAGS+=" '-gcflags=$pattern/...=-dwarf=false -N -l'"
done
GOFLAGS+=" -gcflags=k8s.io/api/core/v1=-dwarf=false"
unset pattern
