# Starts, enters and ends a node of the native driver: the first from the host, and a worker from the first.
# Each function takes the node's number.
# shellcheck shell=bash disable=SC2154 # settings.sh sets the variables.

# shellcheck source=test/cluster/cgroups.sh
source "$here/cgroups.sh"
# shellcheck source=test/cluster/addresses.sh
source "$here/addresses.sh"

# The node's disk, below the cluster's state folder.
folder_of() { (($1 == 0)) || echo "/worker$1"; }

cgroup_of() { if (($1 == 0)); then echo "$name"; else echo "worker$1"; fi; }

# The name guards against a process ID that was reused after the node was killed.
# It is read from unshare, since the node's own command line is empty during an exec.
pid_of() {
  local parent
  parent=$(cat "$state$(folder_of "$1")/pid" 2>/dev/null) &&
    [[ $(ps -ww -o args= -p "$parent") =~ /node\ $name(\ $1)?$ ]] && pgrep -P "$parent"
}

boot() {
  local folder number=${1#0}
  folder=$state$(folder_of "$1")
  mkdir -p "$folder"/{log,kubelet}
  remove_cgroup "$(cgroup_of "$1")"
  create_cgroup "$(cgroup_of "$1")"
  # The node joins its cgroup itself. Under v2, unshare would be in the way if it waited there.
  env --chdir="$state" setsid unshare --net --mount --pid --uts --fork --mount-proc "$here/node" "$name" ${number:+"$number"} \
    >>"$folder/log/node.log" 2>&1 </dev/null &
  echo $! >"$folder/pid"
}

# enter N CMD... replaces this shell. nsenter has no --wdns before util-linux 2.38.
enter() {
  local index=$1
  shift
  exec nsenter --target "$(pid_of "$index")" --net --mount --pid --uts --cgroup setpriv --pdeathsig TERM \
    env --chdir="$PWD" KUBECONFIG="/run/cluster$(folder_of "$index")/node.kubeconfig" "$@"
}

halt() {
  local pid
  if pid=$(pid_of "$1"); then
    kill -KILL "$pid" # The kernel ends every other process of its PID namespace.
    # Under v1, a frozen process outlives SIGKILL. Cgroups vanish while this looks.
    find $cgroups -path "*/$(cgroup_of "$1")/*" -name freezer.state -exec sh -c 'echo THAWED | tee "$@"' sh {} + >/dev/null 2>&1 || true
    await "the node to stop" test ! -e "/proc/$pid"
  fi
  remove_cgroup "$(cgroup_of "$1")"
}
