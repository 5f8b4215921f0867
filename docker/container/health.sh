#!/bin/bash
# Asks /readyz the way that a client on the host does, where plain-port.sh has made one.
set -euo pipefail

address=$(cat /run/plain-port/address 2>/dev/null || echo 127.0.0.1)
exec curl --silent --show-error --fail-with-body --noproxy '*' \
    "http://$address:${HOST_PORT:-8080}/readyz"
