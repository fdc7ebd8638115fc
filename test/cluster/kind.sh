# The host's side of the kind driver. kind makes the first node, and kind-worker.sh adds the others.
# shellcheck shell=bash disable=SC2154 # test/cluster/cluster sets the variables.

node=$name-control-plane

running() { [[ $(docker inspect --format '{{.State.Running}}' "$node" 2>/dev/null) == true ]]; }

# volume NAME prints the folder of a Docker volume, since kind mounts only folders.
volume() { docker volume create "$1" >/dev/null && docker volume inspect --format '{{.Mountpoint}}' "$1"; }

# The engine's socket, as its containers can mount it.
engine_socket() {
  if [[ $(docker info --format '{{.SecurityOptions}}') == *rootless* ]]; then
    docker context inspect --format '{{.Endpoints.docker.Host}}' | sed 's|^unix://||'
  else
    echo /var/run/docker.sock
  fi
}

start() {
  local own shared caches socket
  [[ $family == ipv4 ]] || die "only the native driver has an IPv6 cluster"
  own=$(volume "$name-dev")
  shared=$(volume "$name-shared")
  caches=$(volume simmer-cache)
  socket=$(engine_socket)
  mkdir -p "$dev"/{build,images}
  # The checkout has the same path on the node, which has tools of its own in .dev, since the host's may not be for Linux.
  kind create cluster --name "$name" --wait 2m --config - <<YAML
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraMounts:
      - {hostPath: "$root", containerPath: "$root"}
      - {hostPath: "$own", containerPath: "$dev"}
      - {hostPath: "$state", containerPath: "$state"}
      - {hostPath: "$dev/build", containerPath: "$dev/build"}
      - {hostPath: "$dev/images", containerPath: "$dev/images"}
      - {hostPath: "$caches", containerPath: /root/.cache}
      - {hostPath: "$shared", containerPath: /run/cluster}
      - {hostPath: "$socket", containerPath: /run/docker.sock}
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
  # Its volumes stay on one node. Without it, the store gets the folder that all nodes share.
  kubectl delete storageclass standard >/dev/null
}

stop() {
  [[ -e $state/driver ]] || return 0
  kind delete cluster --name "$name" # and the workers, which have its label
  docker volume rm --force "$name-dev" "$name-shared" >/dev/null
}

# kind's /tmp is in memory, and runs no programs.
run() {
  exec docker exec --interactive --workdir "$PWD" --env KUBECONFIG=/etc/kubernetes/admin.conf --env SIMMER_POLICIES_ENFORCED=true \
    --env TMPDIR=/var/tmp --env GOMODCACHE=/root/.cache/go-mod --env MAMBA_ROOT_PREFIX=/root/.cache/mamba "$node" "$here/on-node" "$@"
}

# borrow IMAGE FOLDER PATH... copies files from FOLDER of an image to the node's /usr/local.
borrow() {
  docker run --rm --entrypoint tar "$1" -C "$2" -c "${@:3}" | docker exec --interactive "$node" tar -C /usr/local -x
}

# The node is Debian with root. With these it is also what the native driver's host is, and installs its own tools in the same way.
equip() {
  [[ ! -e $state/equipped ]] || return 0
  say "Giving the node Go, Node.js, micromamba and Docker's client"
  borrow golang:1.26-bookworm /usr/local go
  borrow node:22-bookworm-slim /usr/local bin/node bin/npm bin/npx lib/node_modules
  borrow mambaorg/micromamba:2 / bin/micromamba
  borrow docker:28-cli /usr/local bin/docker
  (run ln -sf /usr/local/go/bin/go /usr/local/bin/go)
  (run "$root/test/tools/install" workers)
  touch "$state/equipped"
}

install_tools() {
  equip
  (run "$root/test/tools/install" "$@")
}

go_test() {
  (run go build -ldflags='-s -w' -o "$dev/bin/simmer" "$root/cmd/simmer")
  run go test "$@"
}

import() { kind load image-archive --name "$name" --nodes "$node" "$1"; }

# As a pod, it comes back with the node after a reboot.
registry() {
  local address
  kubectl apply --filename "$here/registry.yaml" >/dev/null || return
  address=$(docker inspect --format '{{.NetworkSettings.Networks.kind.IPAddress}}:5000' "$node") || return
  await "the registry" run curl --silent --show-error --fail --noproxy '*' "http://$address/v2/"
  echo "$address"
}

router_port() { docker port "$node" 30080/tcp | cut -d: -f2; }
