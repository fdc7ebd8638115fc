# shellcheck shell=bash disable=SC2154 # test/tools/install sets its variables.

# Programs that use aws-lambda-go, and npm's adapters for Lambda. The version of each is that of its source.
lambda_apps() {
  local apps=$root/test/apps/lambda go npm
  go=$(cat "$apps"/go/go.* "$apps"/go/*/*.go | sha256 | cut -c1-8)
  npm=$(sha256 <"$apps/adapters/package-lock.json" | cut -c1-8)
  tool lambda-go "$go" "" "" from_lambda_module "$apps/go"
  tool lambda-adapters "$npm" "" "" from_lambda_lock_file "$apps/adapters"
  if [[ $pass == install ]]; then
    ln -sfn "$cache/tools/lambda-go-$go/bin" "$dev/lambda-go"
    ln -sfn "$cache/tools/lambda-adapters-$npm" "$dev/lambda-adapters"
  fi
}

from_lambda_module() { GOBIN=$prefix/bin go install -C "$1" -ldflags='-s -w' ./...; }

from_lambda_lock_file() {
  mkdir -p "$prefix"
  cp "$1"/package*.json "$prefix"
  npm ci --prefix "$prefix" --ignore-scripts --no-audit --no-fund >/dev/null
}
