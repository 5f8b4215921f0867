/* Who is calling. */
#pragma once

#include "handlers/operation.h"

struct caller {
    json_t *row; /* owns the strings below */
    const char *user_id, *user, *role;
    const char *key_id, *key_secret; /* the second signs its links, and never leaves the server */
};

void caller_free(struct caller *caller);
#define owned_caller owned_by(caller_free)

/*
 * Checks an Authorization header. `basic_user` is the name that nginx verified for Basic
 * credentials, if it did. Every refusal is EKEYREJECTED.
 */
int identity_check(const char *authorization, const char *basic_user, struct caller *caller,
                   struct error *err);
/* Proves nothing by itself: a key's id is public. */
int identity_of_key_id(const char *id, struct caller *caller, struct error *err);
bool caller_may(const struct caller *caller, enum access access);

/* Makes the first tenant and its operator, and gives that user these two keys. */
int identity_bootstrap(const char *operator_key, const char *agent_key, struct error *err);
/* Writes the password file of each key for nginx. */
int identity_publish_keys(struct error *err);
