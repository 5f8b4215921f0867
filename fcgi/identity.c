#include "fcgi/identity.h"

#include "fcgi/store/sql.h"
#include "lib/codec.h"
#include "lib/io.h"
#include "lib/key.h"
#include "lib/layout.h"
#include "lib/text.h"

#define FIRST_TENANT_ID "tn_first"
#define OPERATOR_ID "us_operator"

void caller_free(struct caller *caller)
{
    json_decref(caller->row);
    *caller = (struct caller){ 0 };
}

static int refuse(struct error *err)
{
    return error_set(err, EKEYREJECTED, "that key is not valid; ask the server's operator for one");
}

#define SELECT_CALLER                                                                              \
    "SELECT users.id, users.name, keys.role, keys.id AS key_id, keys.sha256 FROM keys "            \
    "JOIN users ON users.id = keys.user_id "

static int find_caller(const char *statement, const char *value, struct caller *caller,
                       struct error *err)
{
    json_auto_t *rows = NULL;
    if (sql_select(&rows, err, statement, "[s]", value) < 0)
        return error_result(err);
    if (json_array_size(rows) == 0)
        return refuse(err);

    json_t *row = json_incref(json_array_get(rows, 0));
    *caller = (struct caller){
        .row = row,
        .user_id = json_get_text(row, "id"),
        .user = json_get_text(row, "name"),
        .role = json_get_text(row, "role"),
        .key_id = json_get_text(row, "key_id"),
        .key_secret = json_get_text(row, "sha256"),
    };
    return 0;
}

/* Found by its hash, so the time that the search takes says nothing about any key. */
static int find_key(const char *key, struct caller *caller, struct error *err)
{
    if (!key_well_formed(key))
        return refuse(err);
    return find_caller(SELECT_CALLER "WHERE keys.sha256 = $1", sha256_of(key).text, caller, err);
}

int identity_of_key_id(const char *id, struct caller *caller, struct error *err)
{
    return find_caller(SELECT_CALLER "WHERE keys.id = $1", id, caller, err);
}

/* nginx has checked the password. It is read again only to learn which key it was. */
static int check_basic(const char *encoded, const char *basic_user, struct caller *caller,
                       struct error *err)
{
    owned_buffer struct buffer credentials = { 0 };
    const char *colon = base64_add_decoded(&credentials, encoded, strlen(encoded))
                            ? strchr(credentials.data, ':')
                            : NULL;
    if (!colon)
        return refuse(err);
    if (find_key(colon + 1, caller, err) < 0)
        return error_result(err);
    if (text_equal(caller->user, basic_user))
        return 0;

    caller_free(caller);
    return refuse(err);
}

int identity_check(const char *authorization, const char *basic_user, struct caller *caller,
                   struct error *err)
{
    const char *bearer = text_after_nocase(authorization, "Bearer ");
    const char *basic = text_after_nocase(authorization, "Basic ");

    if (bearer)
        return find_key(bearer + strspn(bearer, " "), caller, err);
    if (basic)
        return check_basic(basic, basic_user, caller, err);
    return error_set(err, EKEYREJECTED,
                     "send a key, as \"Authorization: Bearer <key>\" or as the "
                     "password of Basic authentication; `hutch up` prints one");
}

bool caller_may(const struct caller *caller, enum access access)
{
    switch (access) {
    case ACCESS_PUBLIC:
        return true;
    case ACCESS_MEMBER:
        return caller->user_id != NULL;
    case ACCESS_OPERATOR:
        return text_equal(caller->role, "operator");
    case ACCESS_NOBODY:
        break;
    }
    return false;
}

/* A new key replaces the old one of its name, which is how these two are rotated. */
static int put_operator_key(const char *name, const char *role, const char *key, struct error *err)
{
    if (!key_well_formed(key))
        return error_set(err, EINVAL, "secrets/%s.key is damaged; delete it to get a new key",
                         name);

    owned_mem char *file = key_basic_file(OPERATOR_NAME, key);
    owned_mem char *line = key_basic_line(OPERATOR_NAME, key);
    return sql_change(
        err,
        "INSERT INTO keys (id, user_id, name, role, sha256, basic_file, basic_line, created_at) "
        "VALUES ($1, '" OPERATOR_ID "', $2, $3, $4, $5, $6, $7) "
        "ON CONFLICT (user_id, name) DO UPDATE "
        "SET id = $1, sha256 = $4, basic_file = $5, basic_line = $6, created_at = $7 "
        "WHERE keys.sha256 <> $4",
        "[sssssss]", key_id(key), name, role, sha256_of(key).text, file, line,
        timestamp_now().text);
}

int identity_bootstrap(const char *operator_key, const char *agent_key, struct error *err)
{
    struct timestamp now = timestamp_now();

    if (sql_change(err,
                   "INSERT INTO tenants (id, name, created_at) "
                   "VALUES ('" FIRST_TENANT_ID "', 'default', $1) ON CONFLICT DO NOTHING",
                   "[s]", now.text) < 0 ||
        sql_change(err,
                   "INSERT INTO users (id, tenant_id, name, role, created_at) "
                   "VALUES ('" OPERATOR_ID "', '" FIRST_TENANT_ID "', $1, 'operator', $2) "
                   "ON CONFLICT DO NOTHING",
                   "[ss]", OPERATOR_NAME, now.text) < 0 ||
        put_operator_key("operator", "operator", operator_key, err) < 0 ||
        put_operator_key("agent", "member", agent_key, err) < 0)
        return error_result(err);
    return 0;
}

int identity_publish_keys(struct error *err)
{
    json_auto_t *rows = NULL;
    if (sql_select(&rows, err, "SELECT basic_file, basic_line FROM keys", "[]") < 0)
        return error_result(err);

    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        owned_mem char *path = xformat(BASIC_AUTH_DIR "/%s", json_get_text(row, "basic_file"));
        if (file_store(path, json_get_text(row, "basic_line"), 0644, err) < 0)
            return error_result(err);
    }
    return 0;
}
