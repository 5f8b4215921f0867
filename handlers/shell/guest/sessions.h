/* The table of sessions, and the queue of calls on each. */
#pragma once

#include "handlers/shell/guest/session.h"

#define SESSION_LIMIT 64

/* Waits for the session, making it if need be. It is the caller's until sessions_leave(). */
int sessions_enter(const struct session_kind *kind, const char *id, const struct task *task,
                   struct session **session, struct error *err);
void sessions_leave(struct session *session);
/* Lets those who wait know that it will be a while. */
void sessions_note_background(struct session *session, const char *job);

bool sessions_exist(const struct session_kind *kind, const char *id);
/* Closes the sessions of that id, in every language. False if there is none. */
bool sessions_close(const char *id);
json_t *sessions_list(void);
