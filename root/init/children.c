#include "root/init/children.h"

#include "lib/io.h"
#include "lib/log.h"
#include "lib/pids.h"

static struct pids children; /* in the order of their starts */

char *child_name(enum service service, unsigned number)
{
    return xformat(service == SERVICE_WORKER ? "%s-%u" : "%s", services[service].name, number);
}

void pid_file_set(const char *name, pid_t pid)
{
    owned_mem char *path = xformat(RUN_DIR "/%s.pid", name);
    if (pid == 0) {
        unlink(path);
        return;
    }

    /* A full disk has no room for a new file, so the old one is overwritten. */
    struct error err;
    owned_mem char *text = xformat("%d\n", pid);
    owned_mem char *padded = xformat("%-10d\n", pid);
    if (file_publish(path, text, 0644, &err) < 0 && file_poke(AT_FDCWD, path, padded, &err) < 0)
        log_warn("%s", err.text);
}

pid_t child_start(enum service service, const char *name, const struct plan *plan,
                  struct error *err)
{
    pid_t pid = process_launch(&services[service], plan, err);
    if (pid > 0) {
        pids_add(&children, pid);
        pid_file_set(name, pid);
    }
    return pid;
}

bool child_is_running(pid_t pid)
{
    return pids_contain(&children, pid);
}

static bool forget(pid_t pid)
{
    size_t count = children.count;
    children.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (children.items[i] != pid)
            children.items[children.count++] = children.items[i];
    }
    return children.count < count;
}

bool child_ended(pid_t pid)
{
    bool known = forget(pid);
    if (known)
        process_ended(pid);
    return known;
}

void child_stop(pid_t pid)
{
    if (forget(pid))
        process_stop(pid);
}

void children_stop(void)
{
    while (children.count > 0)
        child_stop(children.items[children.count - 1]);
}
