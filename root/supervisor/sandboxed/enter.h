#pragma once

#include "root/supervisor/sandboxed/runtime.h"

/*
 * For PID 1 of a sandbox's new namespaces, which has no capability on the host. It waits for a byte
 * on `report`, which says that its ids are mapped and the overlay is mounted. It then takes the ids
 * of the sandbox's root and runs the guest, or sends a `struct error` there.
 */
_Noreturn void sandbox_enter(const struct runtime *runtime, struct start start);
