#!/bin/bash
# The container's entrypoint: prepares it, and becomes `hutch up`. Arguments are more flags for that.
set -euo pipefail
scripts=$(dirname "$0")
# shellcheck source=docker/container/common.sh
source "$scripts/common.sh"

readonly port=${HOST_PORT:-8080} tls_port=${TLS_PORT:-8443} log_level=${LOG_LEVEL:-info}

check_variables() {
    local number
    for number in "$port" "$tls_port"; do
        [[ $number =~ ^[1-9][0-9]{0,4}$ && $number -le 65535 ]] ||
            fail "HOST_PORT and TLS_PORT must be numbers from 1 to 65535, and \"$number\" is not"
    done
    ((port != tls_port)) || fail "HOST_PORT and TLS_PORT are both $port; change one"
    [[ -z ${WORKSPACE:-} || -d /workspace ]] ||
        fail "WORKSPACE must be a folder, and $WORKSPACE is not"
}

# The image is built from the archives that this container's own apt uses.
build_sandbox_image() (
    if [[ -n ${PROXY_SERVER:-} ]]; then
        export http_proxy=http://${PROXY_SERVER#*://} https_proxy=http://${PROXY_SERVER#*://}
    fi
    echo "This is the first start, and there is no sandbox image yet."
    apt-get update -qq --error-on=any ||
        fail "Debian's archive is out of reach, so the sandbox image cannot be built; give the" \
            "container a network, or set PROXY_SERVER"
    hutch image setup
)

# On v2 the server must be alone in its group, so this comes after all that leaves a process behind.
enter_own_cgroup() {
    [[ -e /sys/fs/cgroup/cgroup.controllers ]] || return 0
    mkdir -p /sys/fs/cgroup/server
    echo $$ >/sys/fs/cgroup/server/cgroup.procs
}

check_variables
"$scripts/privileges.sh"
"$scripts/kernel.sh"

mkdir -p /data/apt /data/images /data/state
[[ -e /data/images/default ]] || build_sandbox_image

flags=(--port "$port" --tls-port "$tls_port" --listen 0.0.0.0)
if [[ -n ${ORCHESTRATED:-} ]]; then
    # A pod's gateway also brings other machines' traffic, so plain HTTP stays on its loopback. Its
    # log goes to others, so it must not have the greeting on stdout, with the agent's key.
    exec >/dev/null
else
    flags+=(--log-level "$log_level" --allow @packages)
    [[ ! -d /workspace ]] || flags+=(--workspace /workspace)
    "$scripts/plain-port.sh" "$port"
fi

enter_own_cgroup
exec hutch up "${flags[@]}" "$@"
