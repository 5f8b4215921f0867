# shellcheck shell=bash
# What the container's scripts share.

fail() {
    echo "hutch: $*" >&2
    exit 1
}
