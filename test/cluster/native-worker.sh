# The native driver's workers. Each lives inside the first node, and ends with it.
# shellcheck shell=bash disable=SC2154 # test/cluster/worker sets the variables.

# A worker runs the first node's programs, which the toolbox has not.
[[ /proc/1/root -ef / ]] || exec nsenter --target 1 --mount env --chdir="$PWD" "$0" "$@"

# shellcheck source=test/cluster/namespaces.sh
source "$here/namespaces.sh"

node_name() { echo "worker$index"; }

powered() { pid_of "$index" >/dev/null; }

power_on() {
  boot "$index"
  await "worker $index to start (see $state/worker$index/log)" powered
  ip link add "worker$index" up master eth0 type veth peer name eth0 netns "$(pid_of "$index")"
}

power_off() {
  ip link delete "worker$index" # First, or the kernel would close every connection politely.
  halt "$index"
}

on_worker() {
  join_cgroup "worker$index"
  enter "$index" "$@"
}

freeze() { set_cgroup "worker$index" freezer.state FROZEN cgroup.freeze 1; }

thaw() { set_cgroup "worker$index" freezer.state THAWED cgroup.freeze 0; }

unplug() { ip link set "worker$index" nomaster; }

plug() { ip link set "worker$index" master eth0; }

# limit_cpu MICROSECONDS of each 100 ms, or -1 for no limit.
limit_cpu() {
  # Under v1 no cgroup may have a lower limit than one inside it, so the containers lose theirs.
  find "$cgroups" -path "*/worker$index/*/*" -name cpu.cfs_quota_us -exec sh -c 'echo -1 | tee "$@"' sh {} + >/dev/null
  set_cgroup "worker$index" cpu.cfs_quota_us "$1" cpu.max "${1/-1/max}"
}
