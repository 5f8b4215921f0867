#include "root/supervisor/binds.h"

#include "lib/io.h"
#include "lib/pathname.h"
#include "proto/rootless.h"
#include "root/fs/mounts.h"

void binds_free(struct binds *binds)
{
    for (size_t i = 0; i < binds->count; i++) {
        drop_fd(&binds->list[i].tree);
        drop_fd(&binds->list[i].watchers_tree);
    }
    json_decref(binds->configured);
}

int bind_explain(const struct bind *bind, struct error *err)
{
    return error_prefix(err, "the %s \"%s\"", bind->kind == ATTACH_DEVICE ? "device" : "mount",
                        bind->name);
}

/* It may lie in a folder that a sandbox can write to, so no link is followed. */
static int open_source(const struct bind *bind, struct stat *info, struct error *err)
{
    owned_fd int source = pathname_open(AT_FDCWD, json_get_text(bind->entry, "source"), O_PATH, 0);
    if (source >= 0 && fstat(source, info) == 0)
        return take_fd(&source);
    if (errno == ELOOP)
        return error_set(err, ELOOP, "a link has taken its place on the host; put it back");
    return error_set(err, errno, "it cannot be opened on the host (%m); put it back");
}

static int open_folder(struct bind *bind, bool noexec, const struct id_range *range,
                       struct error *err)
{
    struct stat info = { 0 };
    owned_fd int folder = open_source(bind, &info, err);
    if (folder < 0)
        return folder;
    if (!S_ISDIR(info.st_mode) || info.st_uid != json_get_integer(bind->entry, "owner") ||
        info.st_gid != json_get_integer(bind->entry, "group"))
        return error_set(err, ESTALE,
                         "it is no longer a folder with the same owner and group; put it back, "
                         "or restart the server");

    uint64_t attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
    const uint64_t inert = attributes | MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC;
    if (bind->kind == ATTACH_FOLDER_READ_ONLY)
        attributes |= MOUNT_ATTR_RDONLY;
    if (noexec)
        attributes |= MOUNT_ATTR_NOEXEC;

    owned_fd int tree = ids_open_folder(folder, &info, range->root, attributes, err);
    if (tree >= 0 && bind->kind == ATTACH_FOLDER &&
        (bind->watchers_tree = ids_open_folder(folder, &info, NOBODY_UID, inert, err)) < 0)
        return error_result(err);
    return take_fd(&tree);
}

/* Root makes a node of its own, because the host's may be closed to the sandbox's ids. */
static int open_device(const struct bind *bind, struct error *err)
{
    struct stat info = { 0 };
    owned_fd int device = open_source(bind, &info, err);
    if (device < 0)
        return device;
    if (!S_ISCHR(info.st_mode) && !S_ISBLK(info.st_mode))
        return error_set(err, ENODEV, "it is no longer a device on the host; put it back");

    owned_mem char *node = xformat("device-%s", bind->name);
    if (!is_rootless() &&
        (mknod(node, info.st_mode & S_IFMT, info.st_rdev) < 0 || chmod(node, 0666) < 0))
        return error_errno(err, "make its node");

    struct mount_attr usable = { .attr_set = MOUNT_ATTR_RDONLY, .attr_clr = MOUNT_ATTR_NODEV };
    int tree =
        is_rootless() ? mount_clone(device, "", usable) : mount_clone(AT_FDCWD, node, usable);
    return tree < 0 ? error_errno(err, "bind its node") : tree;
}

static int look_up(struct binds *binds, const struct attachment *wanted, struct bind *bind,
                   struct error *err)
{
    if (!binds->configured)
        binds->configured = json_load_file(ATTACHMENTS_FILE, 0, NULL);

    const char *group = wanted->kind == ATTACH_DEVICE ? "devices" : "mounts";
    const json_t *entry = json_object_get(json_object_get(binds->configured, group), wanted->name);
    if (!entry)
        return error_set(err, EPROTO, "\"%s\" is not among the server's %s", wanted->name, group);
    /* A worker from before a reload would record this folder in the history of another. */
    if (wanted->source_hash != text_hash(json_get_text(entry, "source")))
        return error_set(err, EAGAIN, "a reload has just changed \"%s\"; try again", wanted->name);

    *bind = (struct bind){
        .kind = json_get_flag(entry, "readOnly") ? ATTACH_FOLDER_READ_ONLY : wanted->kind,
        .entry = entry,
        .name = wanted->name,
        .path = json_get_text(entry, "path"),
        .watchers_tree = -1,
    };
    return 0;
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct bind *)one)->path, ((const struct bind *)other)->path);
}

int binds_open(const struct supervisor_request *request, const struct id_range *range,
               struct binds *binds, struct error *err)
{
    bool noexec = request->hardening.flags & HARDEN_NOEXEC;

    for (size_t i = 0; i < ATTACHMENT_SLOTS; i++) {
        const struct attachment *wanted = &request->attachments.slots[i];
        struct bind bind = { 0 };
        if (wanted->kind == ATTACH_NOTHING ||
            (wanted->kind == ATTACH_DEVICE && request->op == SUPERVISOR_SNAPSHOT))
            continue;
        if (look_up(binds, wanted, &bind, err) < 0)
            return error_result(err);

        bind.tree = bind.kind == ATTACH_DEVICE ? open_device(&bind, err)
                                               : open_folder(&bind, noexec, range, err);
        if (bind.tree < 0)
            return bind_explain(&bind, err);
        binds->list[binds->count++] = bind;
    }
    qsort(binds->list, binds->count, sizeof(binds->list[0]), by_path);
    return 0;
}

enum host_access binds_access(const struct binds *binds)
{
    enum host_access access = HOST_UNSEEN;
    for (size_t i = 0; i < binds->count; i++) {
        if (binds->list[i].kind == ATTACH_FOLDER)
            return HOST_WRITABLE;
        if (binds->list[i].kind == ATTACH_FOLDER_READ_ONLY)
            access = HOST_READABLE;
    }
    return access;
}
