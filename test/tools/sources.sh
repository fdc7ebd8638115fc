# The places that tools come from. Each function puts programs in $prefix/bin.
# shellcheck shell=bash disable=SC2154 # test/tools/install sets $prefix.

from_conda() {
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
}

from_go() { (cd / && GOBIN=$prefix/bin go install "$1"); }

from_module() { GOBIN=$prefix/bin go install -C "$1" .; }

# The shim would lower its own OOM score, which needs a capability that a container may lack.
from_gvisor() {
  local module=gvisor.dev/gvisor@v$1 work
  work=$(mktemp -d)
  (cd / && go mod download "$module")
  cp -R --no-preserve=mode "$(go env GOMODCACHE)/$module/." "$work"
  sed -i '/sys.SetOOMScore/s/oomScoreMaxKillable/1/' "$work/pkg/shim/v1/service.go"
  GOBIN=$prefix/bin go install -C "$work" ./runsc ./shim
  rm -rf "$work"
}

from_pip() {
  python3 -m venv "$prefix"
  "$prefix/bin/pip" install --quiet "$@"
}

from_path() {
  local program
  mkdir -p "$prefix/bin"
  for program; do
    has "$program" || die "$program is needed; install it, or micromamba, and try again"
    ln -s "$(readlink -f "$(command -v "$program")")" "$prefix/bin/$program"
  done
}

# download URL FILE checks the file against URL.sha256.
download() {
  local want
  want=$(curl -fsSL "$1.sha256" | cut -d' ' -f1)
  curl -fsSL --create-dirs -o "$2" "$1"
  [[ $(sha256 <"$2") == "$want" ]] || die "$1 does not match its published checksum"
}

from_kubernetes_release() {
  local version=$1 program
  shift
  for program; do
    download "https://dl.k8s.io/release/v$version/bin/$(go env GOHOSTOS)/$(go env GOHOSTARCH)/$program" "$prefix/bin/$program"
    chmod +x "$prefix/bin/$program"
  done
}

from_coredns_release() {
  download "https://github.com/coredns/coredns/releases/download/v$1/coredns_$1_linux_$(go env GOHOSTARCH).tgz" "$prefix/bin/coredns.tgz"
  tar -C "$prefix/bin" -xzf "$prefix/bin/coredns.tgz"
}

# The packages are unpacked, not installed. No maintainer script runs, so no
# service is started or enabled, and a containerd that the host has is left alone.
from_debian_unpacked() {
  local package
  refresh_apt
  mkdir -p "$prefix"
  (cd "$prefix" && apt-get download -qq -o APT::Sandbox::User=root "$@")
  for package in "$prefix"/*.deb; do
    dpkg-deb --extract "$package" "$prefix"
    rm "$package"
  done
  mkdir -p "$prefix/bin"
  ln -sf "$prefix"/usr/{bin,sbin}/* "$prefix/usr/lib/cni" "$prefix/bin/"
}

# from_debian_kernel SUITE unpacks a kernel with its modules, and BusyBox.
from_debian_kernel() {
  local work modules
  work=$(mktemp -d)
  chmod 755 "$work" # apt downloads as an unprivileged user.
  mmdebstrap --quiet --variant=extract --include=linux-image-amd64,busybox-static "$1" "$work/root"
  mkdir -p "$prefix"/{bin,lib}
  mv "$work/root/boot" "$prefix"
  mv "$work/root/lib/modules" "$prefix/lib"
  mv "$work/root/bin/busybox" "$prefix/bin"
  rm -rf "$work"
  modules=("$prefix"/lib/modules/*)
  "$prefix/bin/busybox" depmod -b "$prefix" "${modules[0]##*/}"
}

refresh_apt() {
  [[ -z ${apt_is_fresh:-} ]] || return 0
  apt-get update -qq || say "some package lists could not be refreshed; going on with the rest"
  apt_is_fresh=yes
}
