# The host's side of the native driver. The node has its own network, mount, PID and cgroup
# namespaces and no route out, so it changes no host setting and ends with its first process.
# shellcheck shell=bash disable=SC2154 # test/cluster/cluster sets the variables.

# The name guards against a process ID that was reused after the cluster was killed.
node_pid() { [[ -s $state/pid ]] && pgrep -P "$(cat "$state/pid")" -f "/node $name\$"; }

running() { node_pid >/dev/null; }

run() {
  exec nsenter --target "$(node_pid)" --net --mount --pid --uts --cgroup --wdns="$PWD" \
    setpriv --pdeathsig TERM env KUBECONFIG=/run/cluster/node.kubeconfig SIMMER_ON_NODE=true "$@"
}

go_test() {
  "$root/test/tools/install" e2e
  go test "$@"
}

import() { (run ctr --namespace k8s.io images import - <"$1" >/dev/null); }

registry() { echo 10.200.0.1:5000; }

router_port() { cat "$state/router.port"; }

start() {
  mkdir "$state"/{log,kubelet}
  cp -R "$here/config" "$state/"
  ln -s "$dev/bin/cni" "$state/cni"
  (cd "$root" && go run ./test/images save "$state" pause >"$state/pause.ref")
  write_credentials
  (
    enter_own_cgroups
    cd "$state" || exit
    exec setsid unshare --net --mount --pid --uts --cgroup --fork --mount-proc "$here/node" "$name"
  ) >"$state/log/node.log" 2>&1 </dev/null &
  echo $! >"$state/pid"

  await "the node to start (see $state/log)" test -S "$state/api.sock"
  relay api
  relay router
  write_kubeconfig "$(cat "$state/api.port")" >"$KUBECONFIG"
  await "the node to be Ready (see $state/log)" node_ready
}

stop() {
  local pid
  if pid=$(node_pid); then
    kill -KILL "$pid" # The kernel ends every other process of its PID namespace.
    await "the node to stop" test ! -e "/proc/$pid"
  fi
  [[ ! -d /sys/fs/cgroup ]] ||
    await "the node's cgroups to empty" find /sys/fs/cgroup -depth -type d -path "*/$name*" -delete
}

node_ready() {
  kubectl wait --for=condition=Ready node/node --timeout=1s &&
    kubectl get serviceaccount default &&
    (run kubectl --server https://kubernetes.default.svc.cluster.local --request-timeout 500ms get --raw /readyz)
}

write_credentials() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=kubernetes \
    -addext "subjectAltName=IP:127.0.0.1,IP:10.200.0.1,IP:10.96.0.1,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local" \
    -keyout "$state/api.key" -out "$state/api.crt" 2>/dev/null
  openssl genrsa -out "$state/service-accounts.key" 2048 2>/dev/null
  echo "$(openssl rand -hex 16),admin,admin,system:masters" >"$state/tokens.csv"
  write_kubeconfig 6443 >"$state/node.kubeconfig"
  install -m 600 /dev/null "$KUBECONFIG"
}

write_kubeconfig() {
  cat <<YAML
apiVersion: v1
kind: Config
clusters: [{name: simmer, cluster: {server: "https://127.0.0.1:$1", certificate-authority-data: $(base64 -w0 "$state/api.crt")}}]
users: [{name: admin, user: {token: "$(cut -d, -f1 "$state/tokens.csv")"}}]
contexts: [{name: simmer, context: {cluster: simmer, user: admin}}]
current-context: simmer
YAML
}

# relay NAME joins a free loopback port to the node's NAME.sock. It runs in the node's PID namespace
# so that it ends with the node. The socket's path is relative because a full one may exceed 108 bytes.
relay() {
  local port
  while port=$((20000 + RANDOM % 10000)) && [[ $(ss -Htan "sport = :$port") ]]; do :; done
  echo $port >"$state/$1.port"
  nsenter --target "$(node_pid)" --pid --wd="$state" setsid --fork \
    socat "TCP4-LISTEN:$port,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=512" "UNIX-CONNECT:$1.sock" \
    >>"$state/log/relay.log" 2>&1 </dev/null
}

# Moves this shell into fresh cgroups, which become the node's root.
# The node gets 16 times the usual share of CPU, so that a build beside it fails no probe or lease.
enter_own_cgroups() {
  local controller path parent
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    # Under v2 only the root may both hold processes and delegate controllers.
    mkdir "/sys/fs/cgroup/$name"
    [[ ! -e /sys/fs/cgroup/$name/cpu.weight ]] || echo 1600 >"/sys/fs/cgroup/$name/cpu.weight"
    echo $BASHPID >"/sys/fs/cgroup/$name/cgroup.procs"
    return
  fi
  while IFS=: read -r _ controller path; do
    parent=/sys/fs/cgroup/${controller#name=}$path
    [[ -e $parent/cgroup.procs ]] || continue
    mkdir -p "$parent/$name"
    if [[ $controller == cpuset ]]; then
      cat "$parent/cpuset.cpus" >"$parent/$name/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$name/cpuset.mems"
    fi
    [[ ! -e $parent/$name/cpu.shares ]] || echo 16384 >"$parent/$name/cpu.shares"
    echo $BASHPID >"$parent/$name/cgroup.procs"
  done <<<"$(cat /proc/self/cgroup)"
}
