# The native driver's network.
# shellcheck shell=bash disable=SC2034 # The scripts that source this file use its variables.

pod_cidr=10.244.0.0/16 service_cidr=10.96.0.0/16

address_of() { echo "10.200.0.$(($1 + 1))"; }

mac_of() { echo "02:00:00:00:00:0$(($1 + 1))"; }

pods_of() { echo "10.244.$(($1 * 64)).0/18"; }
