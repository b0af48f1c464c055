#!/bin/sh
# A pretend service: it notes each call in journal.log, and a start reports an address.
set -eu
echo "$COPPICE_ITEM $*" >> journal.log
if [ "$1" = start ]; then printf '{"url": "https://%s"}' "$2" > "$COPPICE_OUTPUT"; fi
