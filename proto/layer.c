#include "proto/layer.h"

#include "lib/text.h"

bool xattr_is_portable(const char *name)
{
    if (text_after(name, OVERLAY_PREFIX))
        return false;
    return text_after(name, "user.") || text_after(name, "system.posix_acl_") ||
           text_equal(name, "security.capability");
}

bool xattr_is_of_layer(const char *name)
{
    return xattr_is_portable(name) || text_equal(name, OVERLAY_OPAQUE) ||
           text_equal(name, OVERLAY_REDIRECT) || text_equal(name, OVERLAY_METACOPY);
}
