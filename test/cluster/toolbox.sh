# The host's side of the toolbox. The driver provides run, and online, which runs a command where packages can be downloaded.
# shellcheck shell=bash disable=SC2154 # test/cluster/cluster sets the variables.

has_toolbox() { (online "$here/toolbox" exists </dev/null); }

equip() {
  ! has_toolbox || return 0
  say "Building the toolbox that the tests run in"
  SIMMER_CLUSTER_DRIVER=$driver "$root/test/images/toolbox" | (online "$here/toolbox" unpack)
}

install_tools() {
  equip
  (online "$here/toolbox" run "$root/test/tools/install" "$@")
}

go_test() {
  (online "$here/toolbox" run go build -ldflags='-s -w' -o "$dev/bin/simmer" "$root/cmd/simmer")
  run "$here/toolbox" run go test "$@"
}
