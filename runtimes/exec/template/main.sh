#!/bin/sh
# Runs once for each call. The body is on standard input, and the rest is in
# variables such as REQUEST_METHOD, PATH_INFO and QUERY_STRING.
set -eu

# The query is not decoded, so this takes only plain letters and digits.
name=$(printf '&%s\n' "${QUERY_STRING:-}" | sed -n 's/.*&name=\([A-Za-z0-9]*\).*/\1/p')
name=${name:-world}

# Standard error is the log, and standard output the response.
echo "greeting $name" >&2
echo "Hello, $name!"
