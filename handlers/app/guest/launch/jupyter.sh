#!/bin/sh
# Becomes JupyterLab. $2 is jupyter.py.
need python3

# With a read-only root, ~/.jupyter cannot be written. Under gVisor only trying tells.
if probe=$(mktemp -p /root 2>/dev/null); then
    rm "$probe"
else
    export JUPYTER_CONFIG_DIR="${JUPYTER_CONFIG_DIR:-/root/.config/jupyter}"
fi
export JUPYTER_RUNTIME_DIR="$1-runtime"

# Otherwise it asks whether to fetch news.
mkdir -p "$1-config/labconfig"
echo '{"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": true}}' \
    >"$1-config/labconfig/page_config.json"
export JUPYTER_CONFIG_PATH="$1-config${JUPYTER_CONFIG_PATH:+:$JUPYTER_CONFIG_PATH}"

exec python3 -c "$2" "$1" jupyter-lab
