#!/bin/bash
# Checks that the container has what compose.yaml gives it, and names the setting that is missing.
set -euo pipefail
# shellcheck source=docker/container/common.sh
source "$(dirname "$0")/common.sh"

readonly capabilities=(CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL MKNOD SETFCAP SETGID
    SETPCAP SETUID SYS_ADMIN SYS_CHROOT SYS_PTRACE)

refuse() {
    fail "$1; give the container \"$2\", as docker/compose.yaml does"
}

read -r _ outer_id id_count </proc/self/uid_map
((EUID == 0)) || refuse "this is not root" "user: root"
((outer_id == 0 && id_count == 4294967295)) ||
    fail "the container has a user namespace, which leaves no ids for sandboxes; use an engine" \
        "that runs as root, and with userns-remap give the container \"userns_mode: host\""

held=$(setpriv --dump | sed -n 's/^Capability bounding set: //p')
missing=
for capability in "${capabilities[@]}"; do
    [[ ,${held^^}, == *,$capability,* ]] || missing+=${missing:+, }$capability
done
[[ -z $missing ]] || refuse "root lacks capabilities that sandboxes need" "cap_add: [$missing]"

unshare --mount true 2>/dev/null ||
    refuse "mounts are forbidden" "security_opt: [apparmor=unconfined]"

# With no such folder, the kernel's own answer is another.
[[ $(LC_ALL=C pivot_root /nowhere /nowhere 2>&1) == *"No such file"* ]] ||
    refuse "pivot_root is forbidden" "security_opt: [seccomp=seccomp.json]"

! grep -qv ':/$' /proc/self/cgroup ||
    refuse "the container sees the host's cgroups" "cgroup: private"
