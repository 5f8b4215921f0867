/* What a guest finds when the supervisor starts it: `hutch-guest <number of cgroup descriptors>`.
 */
#pragma once

#define GUEST_PROGRAM "hutch-guest"
#define OWN_PROGRAM "/proc/self/exe"
#define WORKSPACE "/workspace"

/* Host processes dial this socket. Its name is outside the sandbox. */
#define GUEST_LISTEN_FD 3
/* The sandbox's programs dial this one. Its name is on a read-only mount, so none can take it. */
#define GUEST_BUS_FD 4
#define GUEST_BUS_SOCKET "/dev/mcp.sock"
/*
 * Two read-only folders, opened with O_PATH, in which no mount shows: the workspace as the
 * sandbox's snapshot layers have it, and the overlay's upper layer. Each is no folder at all under
 * gVisor, and the first also if no such layer has the workspace, or a folder of the host is mounted
 * in it.
 */
#define GUEST_BASE_FD 5
#define GUEST_UPPER_FD 6
/*
 * A fanotify group, if a folder of the host is writable and the supervisor may make one that
 * reports pids. The guest can mark only inodes that it may read. Otherwise it is /dev/null.
 */
#define GUEST_FANOTIFY_FD 7
/* One for each cgroup hierarchy: writing "0" moves the writer under the sandbox's limits. */
#define GUEST_FIRST_CGROUP_FD 8

/* Read-only, and last on the PATH: the guest's own program, under these two names, and ripgrep. */
#define GUEST_COMMANDS_DIR "/dev/bin"
#define GUEST_MCP_COMMAND "mcp"
#define GUEST_VSCODE_COMMAND "vscode"

/* A small tmpfs for scripts and FIFOs. It works when the disk is full, and ends with the guest. */
#define GUEST_SCRATCH_DIR "/dev/hutch"

/* Read-only, and the same in every sandbox: what programs need to use the proxy
 * (root/config/egress.c).
 */
#define GUEST_EGRESS_DIR "/dev/egress"
/* Above the ports that the kernel hands out. */
#define GUEST_PROXY_PORT 61080

/*
 * When a sandbox stops, its browser gets so long to close, then programs so long after SIGTERM, and
 * then the guest so long to remove its drafts.
 */
#define GUEST_BROWSER_SECONDS 4
#define GUEST_TERM_SECONDS 2
#define GUEST_DRAFT_SECONDS 4
#define GUEST_STOP_SECONDS (GUEST_BROWSER_SECONDS + GUEST_TERM_SECONDS + GUEST_DRAFT_SECONDS)

/*
 * Under gVisor, which passes on no more than three descriptors, it makes the others itself:
 * `hutch-guest --gvisor`.
 * It gets no cgroups. Calls arrive on its standard input, each as a byte and a connected socket. It
 * writes a byte to its standard output once it is ready, and stops when that closes.
 */
#define GUEST_GVISOR_ROLE "--gvisor"
/* A variable that is set under readOnlyRoot, which only the host's mounts know of. */
#define GUEST_GVISOR_READ_ONLY "READ_ONLY_ROOT"
/* Read-only: the guest under its own name, and the seccomp filter for it to install. */
#define GUEST_GVISOR_DIR "/dev/gvisor"
#define GUEST_GVISOR_FILTER GUEST_GVISOR_DIR "/filter"
