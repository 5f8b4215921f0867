/*
 * Entries for the audit trail. nginx, the workers and the relay write each as one line of JSON to a
 * pipe that `hutch up` holds, and the clerk takes them from there (fcgi/clerk/main.c).
 */
#pragma once

#include "lib/json.h"

int audit_open(struct error *err);
/* Sets "detail" to the start of a command, path or URL, without the credentials in it. */
void audit_set_detail(json_t *entry, const char *text);
/* Adds "time". Waits only while the pipe is full. */
void audit_submit(json_t *entry);
