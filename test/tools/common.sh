# Sourced by every script under test/: where things live, and which cluster driver applies.
# shellcheck shell=bash disable=SC2034 # The scripts that source this file use its variables.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
dev=$root/.dev
# Outside the checkout, so that `make down` and a fresh clone download nothing twice.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/simmer

helm_version=4.2.0

# shellcheck source=test/tools/go.sh
source "$root/test/tools/go.sh"

say() { echo "==> $*" >&2; }

elapsed() { echo "$((SECONDS / 60)) min $((SECONDS % 60)) s"; }

die() {
  echo "error: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# Prints "kind" where a Docker engine answers, and "native" elsewhere.
driver() {
  if [[ -n ${SIMMER_CLUSTER_DRIVER:-} ]]; then
    echo "$SIMMER_CLUSTER_DRIVER"
  elif docker info >/dev/null 2>&1; then
    echo kind
  else
    echo native
  fi
}

sha256() { if has sha256sum; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1; }

# await WHAT COMMAND... repeats COMMAND until it succeeds, for at most two minutes times SIMMER_SLOWNESS.
await() {
  local what=$1 deadline=$((SECONDS + 120 * ${SIMMER_SLOWNESS:-1})) tenths=$((2 * ${SIMMER_SLOWNESS:-1})) output
  shift
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || die "gave up waiting for $what: $output"
    sleep "$((tenths / 10)).$((tenths % 10))"
  done
}
