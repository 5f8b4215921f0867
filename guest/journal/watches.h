/*
 * The kernel's watches on the workspace's folders. A watch keeps the path that its folder had when
 * it was last added, so an event may name a path that is out of date. That does no harm: the move
 * has made the new place a dirty tree, whose listing adds the watches again. Safe from any thread.
 */
#pragma once

#include "guest/journal/notify.h"
#include "guest/journal/path_set.h"

/* Fills in the descriptors to poll. If the kernel refuses, every folder is unwatched. */
void watches_open(struct pollfd queues[NOTIFY_QUEUES]);

/* Watches "/", in case the workspace itself is replaced. */
void watches_add_root(void);
/* Call it before listing the folder. It watches what is in the folder, and not the folder itself.
 */
void watches_add_folder(int folder, const char *path);
/* For a generated folder, once it has been added: only its markers matter from now on. */
void watches_narrow(int folder, const char *path);
/* For a file that has other names, since its folder hears nothing of a write through those. */
void watches_add_linked_file(int folder, const char *name, const char *path);
bool watches_have_linked_files(void);
/* Says that some folder could not be read. From then on a change of mode makes a folder a tree. */
void watches_note_unreadable(void);

/* Moves the trees that could not be watched to `dirty`. Their listing tries again. */
void watches_take_unwatched(struct path_set *dirty);
bool watches_are_complete(void);

/* Gets MARK_TREE where it applies, and MARK_SANDBOX or MARK_HOST if the kernel says who it was. */
typedef void change_handler(const char *path, unsigned marks);
/* Handles all that is queued, and returns how many events that was. One thread at a time. */
size_t watches_read(change_handler *handle);
