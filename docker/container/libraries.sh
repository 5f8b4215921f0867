#!/bin/bash
# Prints the Debian packages whose libraries the programs under a folder load.
#
#   libraries.sh FOLDER
set -euo pipefail

# ldd fails for scripts and static programs. ripgrep brings its own libraries.
{ find "${1:?give a folder}" -type f -executable ! -path "*/ripgrep/*" -exec ldd {} + 2>/dev/null || true; } |
    awk '$2 == "=>" { print $3 }' | sort -u | xargs realpath |
    xargs dpkg-query --search | cut -d: -f1 | sort -u

# The worker loads this one only when it needs it.
dpkg-query --search "$(realpath "$(cc -print-file-name=libgit2.so)")" | cut -d: -f1
