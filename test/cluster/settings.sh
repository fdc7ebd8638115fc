# What the cluster's scripts agree on, on the host and on the nodes. Node 0 is the first node, and the others are its workers.
# shellcheck shell=bash disable=SC2034 # The scripts that source this file use its variables.

# shellcheck source=test/tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tools/common.sh"

here=$root/test/cluster
state=$dev/cluster
name=simmer-$(sha256 <<<"$root" | cut -c1-8)
max_workers=3

family=${SIMMER_CLUSTER_FAMILY:-ipv4}
case $family in
  ipv4) ;;
  ipv6) state+=-ipv6 name=ipv6-$name ;; # A second cluster, beside the usual one.
  *) die "SIMMER_CLUSTER_FAMILY is '$family'; choose ipv4 or ipv6" ;;
esac

# usage prints the comment at the top of the script.
usage() { awk 'NR > 1 && !sub(/^# ?/, "") { exit } NR > 1' "$0" >&2 && exit 2; }
