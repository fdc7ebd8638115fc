# The host's side of the native driver. The node has its own network, mount, PID and cgroup
# namespaces and no route out, so it changes no host setting and ends with its first process.
# shellcheck shell=bash disable=SC2154 # test/cluster/cluster sets the variables.

# shellcheck source=test/cluster/namespaces.sh
source "$here/namespaces.sh"

running() { pid_of 0 >/dev/null; }

run() {
  # Under v2, only a process within the node's cgroup may move itself on, into a worker's.
  ! cgroup_v2 || join_cgroup "$name"
  enter 0 "$here/on-node" "$@"
}

# The node shares the host's files, and has no route out, so the host installs and compiles for it.
equip() { :; }

install_tools() { "$root/test/tools/install" "$@"; }

go_test() { go test -exec "'$here/cluster' run" "$@"; }

online() { "$@"; }

worker() { (run "$here/worker" "$@"); }

if [[ -n ${SIMMER_CLUSTER_TOOLBOX:-} ]]; then
  # shellcheck source=test/cluster/toolbox.sh
  source "$here/toolbox.sh"
  # Tests are compiled on the node, which could download no module.
  GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE)
  export GOCACHE GOMODCACHE
fi

import() { (run ctr --namespace k8s.io images import - <"$1" >/dev/null); }

registry() { echo "$registry_host:5000"; }

router_port() { cat "$state/router.port"; }

start() {
  ln -s "$dev/bin/cni" "$state/cni"
  (cd "$root" && go run ./test/images save "$state" pause >"$state/pause.ref")
  write_credentials
  boot 0
  # 16 times the usual share of CPU, so that a build beside the node fails no probe or lease.
  set_cgroup "$name" cpu.shares 16384 cpu.weight 1600

  await "the node to start (see $state/log)" test -S "$state/api.sock"
  relay api
  relay router
  write_kubeconfig "$(cat "$state/api.port")" >"$KUBECONFIG"
  await "the node to be Ready (see $state/log)" node_ready
}

stop() { halt 0; }

node_ready() {
  kubectl wait --for=condition=Ready node/node --timeout=1s &&
    kubectl get serviceaccount default &&
    (run kubectl --server https://kubernetes.default.svc.cluster.local --request-timeout 500ms get --raw /readyz)
}

write_credentials() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=kubernetes \
    -addext "subjectAltName=IP:127.0.0.1,IP:$(address_of 0),IP:$api_service,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local" \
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
  nsenter --target "$(pid_of 0)" --pid --wd="$state" setsid --fork \
    socat "TCP4-LISTEN:$port,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=512" "UNIX-CONNECT:$1.sock" \
    >>"$state/log/relay.log" 2>&1 </dev/null
}
