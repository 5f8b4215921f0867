/* What a guest finds when the supervisor starts it: `hutch-guest <number of doors>`. */
#pragma once

#define GUEST_PROGRAM "hutch-guest"

/* Host processes dial this socket. Its name is outside the sandbox. */
#define GUEST_LISTEN_FD 3
/* One for each cgroup hierarchy: writing "0" moves the writer under the sandbox's limits. */
#define GUEST_FIRST_DOOR_FD 4

/* A small tmpfs for scripts and FIFOs. It works when the disk is full, and ends with the guest. */
#define GUEST_SCRATCH_DIR "/dev/hutch"

/* How long programs get between SIGTERM and SIGKILL when their sandbox stops. */
#define GUEST_STOP_SECONDS 2
