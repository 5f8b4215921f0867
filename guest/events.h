/*
 * Events that the guest sends to the host, and to subscribers on the bus. The relay keeps one call
 * open for them, and they wait in a bounded queue while it is away.
 */
#pragma once

#include "guest/task.h"

/* Takes the reference to `event`, an object with a "type". Never blocks. */
void events_publish(json_t *event);
/*
 * Records of calls on the bus go to the audit trail this way too, and are never dropped. So before
 * such a call, events_await_room() waits while too many are unsent. False if the task is cancelled.
 */
bool events_await_room(const struct task *task);
/* Takes the reference to `call`, which has bus_call_fields. */
void events_report_call(json_t *call);
/* Asks the host for a save; see proto/history.h. */
void events_report_unsaved(void);
/* Drops all further events. A job that ends because its sandbox stops is "lost", not "killed". */
void events_silence(void);
/* Sends events to `task` until it is cancelled or another takes its place. */
int events_serve(struct task *task, struct error *err);
