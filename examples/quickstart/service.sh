#!/bin/sh
# Stands in for a real service. It notes what it does in a journal, and takes a moment to stop.
set -eu
journal="${JOURNAL:-/dev/null}"

case "$1" in
start)
  echo "$2 is up" >>"$journal"
  ;;
stop)
  echo "$2 is stopping" >>"$journal"
  sleep 1
  echo "$2 is gone" >>"$journal"
  ;;
esac
