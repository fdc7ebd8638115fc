# The kind driver.
# shellcheck shell=bash disable=SC2154 # test/cluster/cluster sets the variables.

node=$name-control-plane

running() { [[ $(docker inspect --format '{{.State.Running}}' "$node" 2>/dev/null) == true ]]; }

start() {
  # The checkout has the same path on the node, so that tests find their files and binaries.
  kind create cluster --name "$name" --wait 2m --config - <<YAML
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraMounts: [{hostPath: "$root", containerPath: "$root"}]
    extraPortMappings: [{containerPort: 30080, listenAddress: 127.0.0.1}]
kubeadmConfigPatches:
  - |
    kind: KubeletConfiguration
    maxPods: 250
containerdConfigPatches:
  - |
    [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = "/run/cluster/registries"
YAML
  docker run --detach --name "$name-registry" --network "container:$node" registry:2 >/dev/null
}

stop() {
  [[ -e $state/driver ]] || return 0
  docker rm --force "$name-registry" >/dev/null 2>&1 || true
  kind delete cluster --name "$name"
}

run() {
  exec docker exec --interactive --workdir "$PWD" \
    --env KUBECONFIG=/etc/kubernetes/admin.conf --env SIMMER_ON_NODE=true --env SIMMER_POLICIES_ENFORCED=true \
    --env PYTHON_IMAGE --env NODE_IMAGE --env FISSION_IMAGE --env KRM_IMAGE --env PUSHED_SHELL_IMAGE \
    --env SHELL_IMAGE --env SERVERS_IMAGE --env GO_IMAGE --env REDIS_IMAGE --env PROGRAM_FILE \
    --env "PATH=$dev/linux/bin:$dev/linux/bin/linux_$(go env GOARCH):/usr/local/bin:/usr/sbin:/usr/bin" "$node" "$@"
}

# The host may not be Linux, so the tests and the programs they call are built for the node.
go_test() {
  local program
  mkdir -p "$dev/tmp"
  for program in ./cmd/simmer "helm.sh/helm/v4/cmd/helm@v$helm_version" github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.3; do
    GOMODCACHE=$(go env GOMODCACHE) GOOS=linux GOBIN='' GOPATH=$dev/linux go install "$program"
  done
  GOOS=linux GOTMPDIR=$dev/tmp go test "$@"
}

registry() { docker inspect --format '{{.NetworkSettings.Networks.kind.IPAddress}}:5000' "$node"; }

router_port() { docker port "$node" 30080/tcp | cut -d: -f2; }
