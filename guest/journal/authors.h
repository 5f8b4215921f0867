/*
 * Who changed the workspace between calls. inotify does not say, so this goes by which job,
 * terminal or editor did something at the time. An author is a head of proto/history.h, without its
 * cursor. Safe from any thread.
 */
#pragma once

#include "lib/json.h"
#include "lib/pids.h"

/* For a program that has started beneath `reaper`. `author` is NULL for one that has no name. */
void authors_add(pid_t reaper, const json_t *author);
void authors_remove(pid_t reaper);
/* Whether any such program has been added and not removed. */
bool authors_any(void);
/* Says that the program has printed to its terminal, or has ended. */
void authors_note_activity(pid_t reaper);

/* The likeliest author of changes that began at `since`, or "sandbox". It then starts afresh. */
json_t *authors_choose(int64_t since);
/* Disregards what the programs have done until now. */
void authors_start_afresh(void);

/* Appends the sandbox's processes, but for the guest's own. */
void authors_list_processes(struct pids *into);
bool authors_any_process(void);
