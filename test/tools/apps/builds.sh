# shellcheck shell=bash disable=SC2154 # test/tools/install sets its variables.

# The package managers and compilers that builds fetch, as an index and a registry would serve them.
builds_apps() {
  local uv=0.12.21 packages=(pnpm@10.34.11 yarn@1.22.22 @yarnpkg/cli-dist@4.19.0 typescript@5.9.3) tsx=4.23.18 version
  tool uv $uv uv uv=$uv from_pip uv==$uv
  # The oldest that compiled TypeScript must run on.
  tool nodejs 18.20.5 node18=node nodejs=18.20.5 from_path node
  version=$(sha256 <<<"${packages[*]} $tsx $(declare -f from_npm_tarballs)" | cut -c1-8)
  tool build-tools "$version" "" "" from_npm_tarballs $tsx "${packages[@]}"
  [[ $pass == announce ]] || ln -sfn "$cache/tools/build-tools-$version" "$dev/build-tools"
}

# from_npm_tarballs TSX PACKAGE... keeps each package's tarball, and unpacks it into a folder of its name.
# The TypeScript project that simmer init writes is tested with that version of tsx.
from_npm_tarballs() (
  local package tarball
  mkdir -p "$prefix"
  cd "$prefix" || exit
  npm install --silent --no-save --no-audit --no-fund --prefix . "tsx@$1" typescript@5.9.3 @types/node@22.20.8
  for package in "${@:2}"; do
    tarball=$(npm pack --silent "$package")
    mkdir "${tarball%-*}"
    tar -xzf "$tarball" -C "${tarball%-*}" --strip-components 1
  done
)
