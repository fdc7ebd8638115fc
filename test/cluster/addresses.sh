# The native driver's network, in which nodes, pods and Services have addresses of one family.
# shellcheck shell=bash disable=SC2034,SC2154 # settings.sh sets $family, and other scripts use the variables.

if [[ $family == ipv4 ]]; then
  pod_cidr=10.244.0.0/16 service_cidr=10.96.0.0/16 api_service=10.96.0.1 prefix_length=24
  address_of() { echo "10.200.0.$(($1 + 1))"; }
  pods_of() { echo "10.244.$(($1 * 64)).0/18"; }
  first_host=$(address_of 0) registry_host=$first_host
else
  pod_cidr=fd00:244::/32 service_cidr=fd00:96::/112 api_service=fd00:96::1 prefix_length=64
  address_of() { echo "fd00:200::$(($1 + 1))"; }
  pods_of() { echo "fd00:244:$1::/64"; }
  # An image's name cannot hold an IPv6 address.
  first_host=[$(address_of 0)] registry_host=registry.local
fi

mac_of() { echo "02:00:00:00:00:0$(($1 + 1))"; }
