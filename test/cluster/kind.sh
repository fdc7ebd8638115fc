# The host's side of the kind driver. kind makes the first node, and kind-worker.sh adds the others.
# shellcheck shell=bash disable=SC2154 # test/cluster/cluster sets the variables.

# shellcheck source=test/cluster/toolbox.sh
source "$here/toolbox.sh"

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
  local shared caches socket
  [[ $family == ipv4 ]] || die "only the native driver has an IPv6 cluster"
  shared=$(volume "$name-shared")
  caches=$(volume simmer-cache)
  socket=$(engine_socket)
  kind create cluster --name "$name" --wait 2m --config - <<YAML
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraMounts:
      - {hostPath: "$root", containerPath: "$root"}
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
$(sed 's/^/    /' "$here/config/gvisor.toml")
YAML
  # Its volumes stay on one node. Without it, the store gets the folder that all nodes share.
  kubectl delete storageclass standard >/dev/null
}

stop() {
  [[ -e $state/driver ]] || return 0
  kind delete cluster --name "$name" # and the workers, which have its label
  docker volume rm --force "$name-shared" >/dev/null
}

run() {
  exec docker exec --interactive --workdir "$PWD" --env KUBECONFIG=/etc/kubernetes/admin.conf --env SIMMER_POLICIES_ENFORCED=true \
    "$node" "$here/on-node" "$@"
}

online() { run "$@"; }

# Workers are started with Docker's client, which only the toolbox has. So without that there are none.
worker() { ! has_toolbox || (run "$here/toolbox" run "$here/worker" "$@"); }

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
