# The kind driver's workers. kind adds no node to a running cluster, so these are made here as it would make them.
# shellcheck shell=bash disable=SC2154 # test/cluster/worker sets the variables.

node_name() { echo "$name-worker$index"; }

is() { [[ $(docker inspect --format "{{.State.$1}}" "$(node_name)" 2>/dev/null) == true ]]; }

powered() { is Running; }

create() {
  local image
  image=$(docker inspect --format '{{.Image}}' "$name-control-plane")
  docker create --name "$(node_name)" --hostname "$(node_name)" --network kind --tty --init=false --cgroupns private \
    --label "io.x-k8s.kind.cluster=$name" --label io.x-k8s.kind.role=worker \
    --privileged --security-opt seccomp=unconfined --security-opt apparmor=unconfined --tmpfs /tmp --tmpfs /run \
    --volume /var --volume /lib/modules:/lib/modules:ro --volume "$name-shared:/run/cluster" "$image"
  docker cp /etc/containerd/config.toml "$(node_name):/etc/containerd/config.toml"
}

power_on() {
  local join
  docker inspect "$(node_name)" >/dev/null 2>&1 || create >/dev/null
  limit_cpu -1
  docker start "$(node_name)" >/dev/null
  await "containerd on worker $index" on_worker ctr --connect-timeout 1s version
  if ! (on_worker test -e /etc/kubernetes/kubelet.conf); then
    join=$(kubeadm token create --print-join-command)
    # shellcheck disable=SC2086 # A list of words.
    (on_worker $join --skip-phases=preflight >/dev/null) # Its checks are for a machine, not a container.
  fi
}

power_off() {
  thaw
  unplug # First, or the kernel would close every connection politely.
  docker kill "$(node_name)" >/dev/null
}

on_worker() { exec docker exec --interactive "$(node_name)" "$@"; }

freeze() { is Paused || docker pause "$(node_name)" >/dev/null; }

thaw() { ! is Paused || docker unpause "$(node_name)" >/dev/null; }

# Taking the link down would lose its routes.
drop() {
  (on_worker iptables --wait --table mangle "$1" PREROUTING --in-interface eth0 --jump DROP) &&
    (on_worker iptables --wait --table mangle "$1" POSTROUTING --out-interface eth0 --jump DROP)
}

unplug() { drop --check 2>/dev/null || drop --insert; }

plug() { ! drop --check 2>/dev/null || drop --delete; }

limit_cpu() { docker update --cpu-period 100000 --cpu-quota "$1" "$(node_name)" >/dev/null; }
