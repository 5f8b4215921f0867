/* The seccomp rules of every process in a sandbox, the guest included. */
#pragma once

#include "lib/seccomp.h"

syscall_rules rules_allowed;
/* libseccomp cannot allow a call "unless", so a second filter holds the arguments to refuse. */
syscall_rules rules_exceptions;
/* All that a guest installs inside gVisor. */
syscall_rules rules_in_gvisor;
