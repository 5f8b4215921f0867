#include "fcgi/prepare.h"

#include "fcgi/briefs.h"
#include "fcgi/reload.h"
#include "fcgi/settings.h"
#include "fcgi/store/keys.h"
#include "fcgi/store/sql.h"
#include "fcgi/store/tenants.h"
#include "fcgi/tools.h"
#include "handlers/sandbox/worker/recovery.h"
#include "lib/codec.h"
#include "lib/key.h"
#include "lib/layout.h"
#include "lib/text.h"

/* A new key replaces the old one of its name, which is how these two are rotated. */
static int put_operator_key(const char *name, const char *role, const char *key, struct error *err)
{
    json_auto_t *old = NULL;
    if (keys_find_by_name(OPERATOR_ID, name, &old, err) == 0 &&
        text_equal(json_get_text(old, "sha256"), sha256_of(key).text))
        return 0;
    if (old && keys_delete(old, err) < 0)
        return error_result(err);
    return keys_insert(&(struct new_key){ OPERATOR_ID, OPERATOR_NAME, name, role }, key, err);
}

static int publish_tenants(struct error *err)
{
    json_auto_t *tenants = NULL;
    if (tenants_select_names(&tenants, err) < 0)
        return error_result(err);

    for (size_t i = 0; i < json_array_size(tenants); i++) {
        if (briefs_publish_tenant(json_get_text(json_array_get(tenants, i), "id"), err) < 0)
            return error_result(err);
    }
    return 0;
}

int prepare_server(struct error *err)
{
    if (tools_check_selection(settings.tools, err) < 0 || recovery_check_database(err) < 0 ||
        sql_open(true, err) < 0 || tenants_insert_first(err) < 0 || reload_allow_flag(err) < 0 ||
        put_operator_key(OPERATOR_KEY_NAME, "operator", getenv("HUTCH_OPERATOR_KEY"), err) < 0 ||
        put_operator_key(AGENT_KEY_NAME, "member", getenv("HUTCH_AGENT_KEY"), err) < 0 ||
        keys_publish_all(err) < 0 || publish_tenants(err) < 0 || recovery_reconcile(err) < 0)
        return error_result(err);
    sql_close();
    return 0;
}
