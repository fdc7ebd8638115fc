# The host's side of the toolbox. The driver provides run, and online, which runs a command where packages can be downloaded.
# shellcheck shell=bash disable=SC2154 # test/cluster/cluster sets the variables.

toolbox_version=$(sha256 <"$root/test/images/toolbox" | cut -c1-8)
in_toolbox=("$here/toolbox" run "$toolbox_version")

has_toolbox() { (online "$here/toolbox" exists "$toolbox_version" </dev/null); }

equip() {
  ! has_toolbox || return 0
  say "Building the toolbox that the tests run in"
  SIMMER_CLUSTER_DRIVER=$driver "$root/test/images/toolbox" | (online "$here/toolbox" unpack "$toolbox_version")
}

install_tools() {
  equip
  (online "${in_toolbox[@]}" "$root/test/tools/install" "$@")
}

go_test() {
  (online "${in_toolbox[@]}" go build -ldflags='-s -w' -o "$dev/bin/simmer" "$root/cmd/simmer")
  run "${in_toolbox[@]}" go test "$@"
}
