/* The host's folders and devices that a sandbox gets, by their names in the configuration. */
#pragma once

#include "lib/error.h"

struct attachments {
    char names[1024];
};

/* `attachments` is untrusted. */
static inline int attachments_check(const struct attachments *attachments, struct error *err)
{
    return attachments->names[0] ? error_set(err, EPROTO, "malformed list of mounts") : 0;
}
