#include "core/sandbox/create.h"

#include "core/cluster.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/pins.h"
#include "core/sandbox/project_setup.h"
#include "core/sandbox/remote.h"
#include "core/sandbox/settings.h"
#include "core/sandbox/target.h"
#include "lib/codec.h"
#include "lib/io.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/node.h"
#include "store/tables/nodes.h"

static struct sha256_text digest_of(const struct call *call)
{
    json_auto_t *request =
        json_pack("[s s? O]", call->operation->name, call->sandbox.id, call->arguments);
    owned_mem char *text = json_dumps(request, JSON_SORT_KEYS);
    return sha256_of(text);
}

/* A repeated request finds the row that the first one made. */
static int insert_once(struct call *call, row_maker *insert, json_t *result, struct error *err)
{
    struct new_sandbox row = {
        .owner = call->caller->user_id,
        .name = json_get_text(call->arguments, "name"),
        .request_key = json_get_text(call->arguments, "idempotencyKey"),
    };
    if (!row.request_key)
        return insert(call, &row, result, err);

    const struct sha256_text digest = digest_of(call);
    row.request_digest = digest.text;
    owned_mem char *key = xformat("%s/%s", row.owner, row.request_key);
    owned_fd int lock = lock_key(WORKER_DIR "/requests.lock", key, err);
    int status = lock < 0 ? lock : sandboxes_find_by_request(&row, &call->sandbox, err);
    if (status == -ENOENT) {
        /* The lock is this node's, so a repeat that went to another may have come first. */
        status = insert(call, &row, result, err);
        if (status == 0 ||
            sandboxes_find_by_request(&row, &call->sandbox, &(struct error){ 0 }) < 0)
            return status;
        status = 0;
    }

    if (status == 0 && !pins_reach(call->caller, &call->sandbox)) {
        sandbox_free(&call->sandbox);
        return error_set(err, EEXIST, "that Idempotency-Key has been used; use a new one");
    }
    if (status == 0 && !text_equal(json_get_text(call->sandbox.row, "request_digest"), digest.text))
        return error_set(err, EEXIST,
                         "that Idempotency-Key made %s, with other arguments; use a new key",
                         call->sandbox.id);
    return status;
}

int sandbox_finish_creating(struct call *call, json_t *result, struct error *err)
{
    struct sandbox *sandbox = &call->sandbox;
    if (lifecycle_refuse_elsewhere(sandbox, err) < 0 || lifecycle_settle(sandbox, err) < 0)
        return error_result(err);

    sandbox_describe(sandbox, result);
    if (json_array_size(sandbox->settings.protect) > 0)
        json_add_message(result, "A path is protected if it is there when the sandbox starts. "
                                 "After making one, stop and start the sandbox.");
    if (sandbox->state == SANDBOX_RUNNING)
        project_started(call, result);
    return 0;
}

static int finish_elsewhere(struct call *call, json_t *result, struct error *err)
{
    struct sandbox *sandbox = &call->sandbox;
    json_auto_t *answer = json_object();
    const struct node_request request = { sandbox->row, "finish_creating", sandbox->id,
                                          .call = call };
    int status = cluster->ask(&request, answer, err);
    if (status == -ERROR_UNAVAILABLE && sandbox->state == SANDBOX_CREATING)
        remote_abandon(sandbox, &(struct error){ 0 }); /* so that another try has the name */
    if (status < 0)
        return status;

    if (json_get_text(answer, "message"))
        json_add_message(result, "%s", json_get_text(answer, "message"));
    return json_object_update_missing(result, answer);
}

static int finish_anywhere(struct call *call, json_t *result, struct error *err)
{
    return node_holds(call->sandbox.row) ? sandbox_finish_creating(call, result, err)
                                         : finish_elsewhere(call, result, err);
}

/* False if there is no new row. */
static bool place_again(struct call *call, const char *except_node)
{
    struct error ignored;
    owned_sandbox struct sandbox failed = { 0 };
    sandbox_from_row(call->sandbox.row, &failed);
    const struct new_sandbox row = {
        .owner = failed.owner,
        .name = text_equal(failed.name, failed.id) ? NULL : failed.name,
        .settings = &failed.settings,
        .request_key = json_get_text(failed.row, "request_key"),
        .request_digest = json_get_text(failed.row, "request_digest"),
        .except_node = except_node,
    };
    return sandboxes_find_by_id(failed.id, &call->sandbox, &ignored) == -ENOENT &&
           target_insert(call, &row, &ignored) == 0;
}

static int try_another_node(struct call *call, int failure, json_t *result, struct error *err)
{
    owned_mem char *first = xstrdup(json_get_text(call->sandbox.row, "node"));
    if (!place_again(call, first))
        return failure;

    /* A missing image is the first node's fault only if another node has it. */
    int status = finish_anywhere(call, result, err);
    if (status == 0 && failure == -ERROR_LAYER_MISSING && !call->sandbox.settings.snapshot)
        nodes_note_failure(first);
    return status;
}

int sandbox_make(struct call *call, row_maker *insert, json_t *result, struct error *err)
{
    if (sandbox_check_name(json_get_text(call->arguments, "name"), err) < 0 ||
        insert_once(call, insert, result, err) < 0)
        return error_result(err);

    /* There is a row now, so the call must not be run again. */
    int status = finish_anywhere(call, result, err);
    if (cluster->blames_node(status))
        status = try_another_node(call, status, result, err);
    return status == -ERROR_OTHER_NODE ? call_refuse_moving(err) : status;
}
