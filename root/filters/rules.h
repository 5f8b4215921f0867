/* The seccomp rules of every process in a sandbox, the guest included. */
#pragma once

#include "lib/seccomp.h"

syscall_rules rules_allowed;
/* Adds what the journal needs on a writable mount. guest/spawner.c keeps that from commands. */
syscall_rules rules_allowed_with_marks;
/* libseccomp cannot allow a call "unless", so a second filter holds the arguments to refuse. */
syscall_rules rules_exceptions;
/* All that a guest installs inside gVisor. */
syscall_rules rules_in_gvisor;
