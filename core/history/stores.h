/*
 * Which of a sandbox's stores (store/history/names.h) is its history now. The others lie unseen
 * until their folders are mounted again.
 */
#pragma once

#include "store/history/names.h"
#include "store/tables/sandboxes.h"

/* That of the mounts which it runs with, whatever a reload says; or would start with. */
struct store_name history_store_of(const struct sandbox *sandbox);

/* Before each start. Returns 1 if the store is not that of the last one. */
int history_choose_store(const struct sandbox *sandbox, struct error *err);
void history_forget_choice(const char *sandbox);

/* For the background worker: removes the other stores once they have long been unused. */
int history_expire_stores(struct error *err);
