#!/bin/sh
# Becomes code-server. $2 is the settings to begin with.
need code-server

data=/root/.local/share/code-server
mkdir -p "$data/User"
[ -s "$data/User/settings.json" ] || printf %s "$2" >"$data/User/settings.json"

# A marketplace without an address is off.
no_marketplace='{}'
export EXTENSIONS_GALLERY="${EXTENSIONS_GALLERY-$no_marketplace}"

exec code-server --socket "$1" --session-socket "$1-windows" --auth none --config /dev/null \
    --user-data-dir "$data" --extensions-dir "$data/extensions" \
    --disable-telemetry --disable-update-check --disable-workspace-trust --disable-proxy \
    --disable-getting-started-override /workspace
