#!/bin/sh
# The function that the protocol tests call, as probe.py is. As a server it is probe_test.go.
[ -z "${PORT:-}" ] || exec "$TEST_BINARY" probe-server

wait_for_gate() { until [ -e gate ]; do sleep 0.01; done; }
fail() {
  echo "secret exception text" >&2
  exit 1
}
events() { printf 'Content-Type: text/event-stream\n\n'; }

echo "entered $PATH_INFO" >&2
case $PATH_INFO in
  /wait) wait_for_gate && printf '\nok' ;;
  /spin) while :; do :; done ;;
  /throw) fail ;;
  /echo) echo && cat ;;
  /large) echo && head -c $((32 << 20)) /dev/zero ;;
  /events) events && echo first && wait_for_gate && echo second ;;
  /broken-stream) events && echo first && wait_for_gate && fail ;;
  /ticks)
    trap 'echo "stream closed" >&2; exit' TERM
    events
    while echo tick; do sleep 0.005; done
    ;;
  /sized-stream) printf 'Content-Length: 2\n\no' && printf k ;;
  /short-stream) printf 'Content-Length: 3\n\nok' ;;
  /environment) echo "to stderr" >&2 && printf '\n%s %s' "$GREETING" "$(cat data.txt)" ;;
  *) printf '\nok' ;;
esac
