#!/bin/sh
# Becomes JupyterLab. $2 is jupyter.py.
need python3

# With a read-only root, ~/.jupyter cannot be written.
[ -w /root ] || export JUPYTER_CONFIG_DIR="${JUPYTER_CONFIG_DIR:-/root/.config/jupyter}"
export JUPYTER_RUNTIME_DIR="$1-runtime"

exec python3 -c "$2" "$1" jupyter-lab
