#include "root/fs/confined/devices.h"

#include "lib/io.h"
#include "root/fs/mounts.h"

static const char *const devices[] = { "null", "zero", "full", "random", "urandom", "tty" };

static const struct {
    const char *path, *target;
} device_links[] = {
    { "dev/fd", "/proc/self/fd" },       { "dev/stdin", "/proc/self/fd/0" },
    { "dev/stdout", "/proc/self/fd/1" }, { "dev/stderr", "/proc/self/fd/2" },
    { "dev/ptmx", "pts/ptmx" },
};

int bind_devices(struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        owned_mem char *host = xformat("/dev/%s", devices[i]);
        if (bind_file(host, host + 1, err) < 0)
            return error_result(err);
    }
    for (size_t i = 0; i < COUNT_OF(device_links); i++) {
        if (symlink(device_links[i].target, device_links[i].path) < 0)
            return error_errno(err, "link /%s", device_links[i].path);
    }
    return 0;
}
