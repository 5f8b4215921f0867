#include "core/cluster/history.h"

#include "core/cluster/rpc.h"
#include "core/history/save.h"
#include "core/history/stores.h"
#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/layout.h"
#include "proto/space.h"
#include "proto/supervisor.h"
#include "store/history/copy.h"
#include "store/history/store.h"

#define LOCK_SECONDS 60

/* It has no name by the time it is returned, so nothing stays if the move is cut short. */
static int open_copy(const char *store, struct error *err)
{
    owned_mem char *original = history_file(store);
    owned_mem char *copy = history_draft_file(store);
    owned_held_history sqlite3 *held = NULL;
    owned_fd int lock = history_lock(store, deadline_in(LOCK_SECONDS), err);
    if (lock < 0 || history_hold(original, &held, err) < 0 || history_copy(held, copy, 0, err) < 0)
        return error_result(err);

    int file = open(copy, O_RDONLY | O_CLOEXEC);
    unlink(copy);
    return file < 0 ? error_errno(err, "open the copy") : file;
}

int history_send(struct call *call, struct error *err)
{
    const char *sandbox = call->sandbox.id;
    owned_fd int file =
        history_save(&call->sandbox, err) ?: open_copy(history_store_of(&call->sandbox).text, err);
    if (file == -EUCLEAN)
        log_warn("cannot send the history of %s: %s", sandbox, err->text);
    if (file < 0)
        return file == -ENOENT || file == -EUCLEAN ? 0 : file;

    call->client->ops->begin(call->client, &(struct content){ "application/octet-stream" });
    owned_mem char *piece = xrealloc(NULL, PIECE_LIMIT);
    for (ssize_t size; (size = read(file, piece, PIECE_LIMIT)) != 0;) {
        if (size < 0)
            return error_errno(err, "read the copy");
        if (call_write(call, piece, (size_t)size, err) < 0)
            return error_result(err);
    }
    return 0;
}

/* Returns 1, or 0 if the sandbox has no history. */
static int receive(const struct sandbox *sandbox, int file, struct error *err)
{
    owned_node_connection struct node_connection connection;
    owned_frame struct frame frame = { 0 };
    if (rpc_begin(&connection, &(struct node_request){ sandbox->row, "history", sandbox->id },
                  err) < 0)
        return error_result(err);

    for (bool has_any = false; node_receive(&connection, &frame, err) == 0;) {
        if (frame.message && !json_object_get(frame.message, "head"))
            return node_take_outcome(&frame, NULL, err) ?: has_any;
        if (space_spare() < frame.data.size)
            return error_set(err, ENOSPC, "the node's disk has no room for it");
        if (write_all(file, frame.data.data, frame.data.size) < 0)
            return error_errno(err, "write it");
        has_any = true;
    }
    return error_result(err);
}

int history_fetch(const struct sandbox *sandbox, const char *name, struct error *err)
{
    owned_fd int lock = history_lock(name, deadline_in(LOCK_SECONDS), err);
    if (lock < 0)
        return lock;
    history_remove(name);

    owned_mem char *draft = history_draft_file(name);
    owned_mem char *path = history_file(name);
    owned_fd int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int status = file < 0 ? error_errno(err, "make its file") : receive(sandbox, file, err);
    if (status > 0 && (fsync(file) < 0 || rename(draft, path) < 0 || sync_folder(HISTORY_DIR) < 0))
        status = error_errno(err, "write it to disk");
    unlink(draft);
    return status < 0
               ? error_prefix(err, "the sandbox's history could not be brought from its node")
               : 0;
}
