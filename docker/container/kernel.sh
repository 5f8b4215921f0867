#!/bin/bash
# Makes the container's cgroups, /proc and /sys fit for sandboxes. All of it stays within the
# container's namespaces.
set -euo pipefail
# shellcheck source=docker/container/common.sh
source "$(dirname "$0")/common.sh"

readonly top=/sys/fs/cgroup

# The kernel lets a sandbox mount these only where one of each is mounted with nothing covered.
# Here only root finds them, and the engine's masks stay in place for everything else.
mount_uncovered() {
    install -d -m 0700 /run/uncovered /run/uncovered/{proc,sys}
    mount -t proc -o nosuid,nodev,noexec proc /run/uncovered/proc
    mount -t sysfs -o nosuid,nodev,noexec,ro sysfs /run/uncovered/sys
}

make_cgroups_writable() {
    local point
    findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET | while read -r point; do
        mount -o remount,bind,rw,nosuid,nodev,noexec "$point"
    done
}

# On v2 a group that hands controllers down may hold no process. The engine then puts health checks
# and `docker exec` where PID 1 is, but until then one of those can arrive at any time.
vacate_top_cgroup() {
    local controllers pid
    read -ra controllers <$top/cgroup.controllers
    mkdir -p $top/init

    for _ in {1..50}; do
        for pid in $(<$top/cgroup.procs); do
            echo "$pid" 2>/dev/null >$top/init/cgroup.procs || true
        done
        echo "${controllers[@]/#/+}" 2>/dev/null >$top/cgroup.subtree_control && return
        sleep 0.1
    done
    fail "cannot hand the controllers of $top down to sandboxes"
}

mount_uncovered
make_cgroups_writable
[[ ! -e $top/cgroup.controllers ]] || vacate_top_cgroup
