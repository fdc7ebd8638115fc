#!/bin/sh
set -eu
cd "$(dirname "$0")"

# expect QUERY RESPONSE
expect() {
  got=$(REQUEST_METHOD=GET QUERY_STRING=$1 sh main.sh </dev/null)
  if [ "$got" != "$2" ]; then
    echo "FAIL: the query '$1' gave '$got', not '$2'" >&2
    exit 1
  fi
}

expect "name=Ada" "Hello, Ada!"
expect "" "Hello, world!"
echo OK
