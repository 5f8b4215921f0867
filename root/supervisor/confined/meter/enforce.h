/* Carrying out the meter's verdict on a sandbox. */
#pragma once

#include "root/supervisor/confined/meter/account.h"
#include "root/supervisor/registry.h"

/*
 * Tells the guest, kills a workload that still grows, and reports either for the audit trail.
 * `before` is the verdict that this one replaces. It waits a moment for the guest, from which it
 * reads nothing, so that the guest can say why its commands died. Freeze a workload that is to die.
 */
void enforce(const struct registration *sandbox, struct verdict verdict, struct verdict before);
