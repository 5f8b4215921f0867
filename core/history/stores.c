#include "core/history/stores.h"

#include "core/attachments.h"
#include "lib/io.h"
#include "proto/layout.h"
#include "store/history/retention.h"
#include "store/history/store.h"

#define LOCK_SECONDS 60

/* Holds the name of the store of the sandbox's last start, unless that is its id. */
static char *choice_mark(const char *sandbox)
{
    return xformat(WORKER_DIR "/%s.store", sandbox);
}

static struct store_name chosen_store(const char *sandbox)
{
    struct store_name name;
    owned_mem char *mark = choice_mark(sandbox);
    owned_buffer struct buffer text = { 0 };
    bool is_marked = file_load(AT_FDCWD, mark, &text, &(struct error){ 0 }) >= 0;
    snprintf(name.text, sizeof(name.text), "%s", is_marked ? buffer_text(&text) : sandbox);
    return name;
}

static struct store_name configured_store(const struct sandbox *sandbox)
{
    const struct attachment_list list = attachments_of(sandbox);
    json_auto_t *folders = json_object();
    each_attached (one, &list) {
        if (attachments_is_chosen(&list, one, MOUNTS_IN_HISTORY))
            json_set_text(folders, one->path, one->source);
    }
    return store_name_for(sandbox->id, folders);
}

struct store_name history_store_of(const struct sandbox *sandbox)
{
    return sandbox_has_processes(sandbox) ? chosen_store(sandbox->id) : configured_store(sandbox);
}

int history_choose_store(const struct sandbox *sandbox, struct error *err)
{
    const struct store_name store = configured_store(sandbox);
    if (text_equal(store.text, chosen_store(sandbox->id).text))
        return 0;

    /* A save that began with the last guest must not go on with the next. */
    owned_fd int lock = history_lock(sandbox->id, deadline_in(LOCK_SECONDS), err);
    owned_mem char *mark = choice_mark(sandbox->id);
    if (lock < 0 || file_publish(mark, store.text, 0600, err) < 0)
        return error_result(err);
    return 1;
}

void history_forget_choice(const char *sandbox)
{
    owned_mem char *mark = choice_mark(sandbox);
    unlink(mark);
}

static int expire(const char *store, struct error *err)
{
    owned_sandbox struct sandbox sandbox = { 0 };
    owned_fd int lock = history_lock(store, 0, err);
    if (lock < 0 || sandboxes_find_by_id(store_name_sandbox(store).text, &sandbox, err) < 0)
        return err->code == EAGAIN || err->code == ENOENT ? 0 : error_result(err);

    if (!text_equal(store, history_store_of(&sandbox).text) &&
        !text_equal(store, configured_store(&sandbox).text) && retention_has_lapsed(store))
        history_remove(store);
    return 0;
}

int history_expire_stores(struct error *err)
{
    json_auto_t *stores = history_stores(NULL);
    const char *store;
    json_t *unused;
    json_object_foreach (stores, store, unused) {
        if (retention_has_lapsed(store) && expire(store, err) < 0)
            return error_result(err);
    }
    return 0;
}
