#include "guest/journal/journal.h"

#include <sys/eventfd.h>
#include <sys/param.h>

#include "guest/events.h"
#include "guest/journal/authors.h"
#include "guest/journal/large_files.h"
#include "guest/journal/listing.h"
#include "guest/journal/mappings.h"
#include "guest/journal/mounts.h"
#include "guest/journal/watches.h"
#include "lib/random.h"
#include "lib/text.h"
#include "lib/thread.h"
#include "proto/errors.h"

/* The host hears of changes after so much quiet, or at the latest so long after they began. */
#define QUIET_MS 1000
#define LATEST_MS 5000
/* It hears of them again after this, and then after twice as long each time. */
#define REMINDER_MS 5000
/* While events trickle in, the kernel gets so long to merge them. */
#define GATHER_MS 10
#define TRICKLE 256
/*
 * What makes no events is checked soon after programs have been busy. While a file is mapped, it is
 * checked again ever more seldom. That takes 1% of the time at most.
 */
#define CHECK_MS 2000
#define CHECK_MOST_MS 60000
#define CHECK_SHARE 100

/* Like HISTORY_CLEAN_CURSOR, but programs still ran, and may have written as they ended. */
#define STOPPED_CURSOR "stopped"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t save_ended = PTHREAD_COND_INITIALIZER;

static struct journal {
    bool started;
    struct pollfd watched[NOTIFY_QUEUES + 1]; /* the last is an eventfd */

    /* Until it is tied to a store, the journal cannot know what that lacks. */
    bool tied, ran_untied;
    bool comparing; /* the dirty paths include a comparison with an unknown store */
    bool sealed;    /* a final save has told the store that nothing more will change */
    char cursor[NAME_MAX_SIZE + 1], offered[NAME_MAX_SIZE + 1];

    struct path_set dirty;
    bool by_sandbox, by_host; /* whether any of those may be the former's, or are the latter's */
    uint64_t changes;         /* counts the sandbox's */
    json_t *author;           /* the call that made them, if one did */
    int64_t first_change, last_change;

    struct journal_call *calls; /* the newest first */
    bool programs_ran;          /* since the events were last read */
    bool dormant;               /* the workspace is empty, and is not watched yet */
    bool warming;               /* a thread is still setting the first watches */
    bool saving;

    int64_t reminder, check; /* times, or 0 */
    int64_t reminder_gap, check_gap;
    int64_t next_check; /* at the earliest */
} journal;

static void wake(void)
{
    eventfd_write(journal.watched[NOTIFY_QUEUES].fd, 1);
}

/* A call from the bus is made by some program, which the host's call may have started. */
static const struct journal_call *running_call(void)
{
    const struct journal_call *call = journal.calls;
    while (call && !call->wants_changes)
        call = call->next;
    return call ?: journal.calls;
}

static void set_author(const json_t *author)
{
    json_decref(journal.author);
    journal.author = json_deep_copy(author);
}

/* For a change of which the kernel does not say who made it. */
static unsigned guess_author(const char *path)
{
    if (journal.calls || mounts_kind(path) != MOUNT_HOST)
        return MARK_SANDBOX;
    if ((path_set_marks(&journal.dirty, path) & (MARK_SANDBOX | MARK_HOST)) == MARK_SANDBOX)
        return MARK_SANDBOX;
    return journal.programs_ran ? MARK_SANDBOX | MARK_HOST : MARK_HOST;
}

static void note_change(const char *path, unsigned marks)
{
    if (!(marks & (MARK_SANDBOX | MARK_HOST)))
        marks |= guess_author(path);

    journal.last_change = clock_ms();
    if (!journal.dirty.marks) {
        journal.first_change = journal.last_change;
        wake();
    }
    path_set_add(&journal.dirty, path, marks);

    if (!(marks & MARK_SANDBOX)) {
        journal.by_host = true;
        return;
    }
    if (!journal.author && journal.calls)
        set_author(running_call()->author);
    journal.by_sandbox = true;
    journal.changes++;
}

/* Where the kernel names authors, a new folder is watched at once, since either may write in it. */
static void note_event(const char *path, unsigned marks)
{
    note_change(path, marks);
    if (*path && (marks == (MARK_TREE | MARK_SANDBOX) || marks == (MARK_TREE | MARK_HOST)))
        view_watch(path, &(struct error){ 0 });
}

static void note_all(struct path_set *changed)
{
    const char *path;
    json_t *marks;
    json_object_foreach (changed->marks, path, marks)
        note_change(path, (unsigned)json_integer_value(marks));
    path_set_free(changed);
}

static void note_unwatched(void)
{
    struct path_set unwatched = { 0 };
    watches_take_unwatched(&unwatched);
    note_all(&unwatched);
}

static void check_soon(void)
{
    journal.check_gap = CHECK_MS;
    if (journal.check && journal.check <= clock_ms() + CHECK_MS)
        return;
    journal.check = clock_ms() + CHECK_MS;
    wake();
}

/* A program that ends may have made events that are still queued. */
static size_t read_events_and_count_programs(void)
{
    bool running = mounts_any_of_host() && authors_any_process();
    journal.programs_ran |= running;
    size_t count = watches_read(note_event);
    journal.programs_ran = running;
    return count;
}

/* Releases the mutex meanwhile. Returns whether any file is mapped. */
static bool look_at_mappings(void)
{
    struct path_set changed = { 0 };
    pthread_mutex_unlock(&mutex);
    bool any = mappings_look(&changed);
    pthread_mutex_lock(&mutex);
    note_all(&changed);
    return any;
}

static bool others_may_write(void)
{
    return mounts_any_of_host() || authors_any_process();
}

static void check_what_makes_no_events(void)
{
    int64_t began = clock_ms();
    journal.check = 0;
    bool again = look_at_mappings();
    if (!watches_are_complete() && authors_any_process() && !journal.calls)
        note_unwatched();
    if (!journal.dirty.marks)
        authors_start_afresh();

    int64_t now = clock_ms();
    journal.next_check = now + (now - began) * CHECK_SHARE;
    journal.check_gap = MIN(2 * journal.check_gap, CHECK_MOST_MS);
    if (again && !journal.check)
        journal.check = now + journal.check_gap;
}

/* What the host's own call changes is saved when that ends. */
static int64_t report_time(void)
{
    const struct journal_call *call = running_call();
    if (!journal.dirty.marks || journal.saving || (call && call->wants_changes && !journal.by_host))
        return NO_DEADLINE;
    return journal.reminder
               ?: MIN(journal.last_change + QUIET_MS, journal.first_change + LATEST_MS);
}

static int64_t check_time(void)
{
    return journal.check ? MAX(journal.check, journal.next_check) : NO_DEADLINE;
}

/* Returns when it is next needed. */
static int64_t keep_time(void)
{
    hold_mutex(&mutex);
    if (clock_ms() >= check_time())
        check_what_makes_no_events();

    struct path_set due = { 0 };
    large_files_take_due(clock_ms(), &due);
    note_all(&due);

    if (clock_ms() >= report_time()) {
        journal.reminder_gap = 2 * journal.reminder_gap ?: REMINDER_MS;
        journal.reminder = clock_ms() + journal.reminder_gap;
        events_report_unsaved();
    }
    int64_t next = MIN(report_time(), large_files_next_due());
    return MIN(next, check_time());
}

static size_t read_events(void)
{
    hold_mutex(&mutex);
    return journal.calls ? watches_read(note_event) : read_events_and_count_programs();
}

static void *follow_events(void *unused)
{
    struct pollfd watched[COUNT_OF(journal.watched)];
    memcpy(watched, journal.watched, sizeof(watched));

    for (;;) {
        poll(watched, COUNT_OF(watched), deadline_timeout(keep_time()));
        eventfd_read(watched[NOTIFY_QUEUES].fd, &(eventfd_t){ 0 });
        size_t count = read_events();
        if (count > 0 && count < TRICKLE)
            sleep_ms(GATHER_MS);
    }
    return unused;
}

static int start(struct error *err)
{
    if (journal.started)
        return 0;
    if (!journal.watched[NOTIFY_QUEUES].events) {
        int wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (wakeup < 0)
            return error_errno(err, "start the journal");
        journal.watched[NOTIFY_QUEUES] = (struct pollfd){ .fd = wakeup, .events = POLLIN };
        mounts_load();
        watches_open(journal.watched);
    }
    journal.started = thread_start(follow_events, NULL, err) == 0;
    return journal.started ? 0 : error_result(err);
}

/* A change may have come before the watch that would have seen it. */
static void note_change_while_warming(void)
{
    if (!listing_workspace_is_untouched())
        note_change("", MARK_TREE | MARK_SANDBOX | MARK_SUSPECTED);
}

static void *warm(void *unused)
{
    int status = view_watch("", &(struct error){ 0 });

    hold_mutex(&mutex);
    if (status < 0)
        note_change("", MARK_TREE | MARK_SANDBOX | MARK_SUSPECTED);
    note_change_while_warming();
    journal.warming = false;
    pthread_cond_broadcast(&save_ended);
    return unused;
}

/*
 * The end of a process that has watches takes the kernel some 10 ms. So an empty workspace gets
 * none until it holds something, or a program could write to it between calls.
 */
static void end_dormancy_if_need_be(void)
{
    if (!journal.dormant)
        return;
    if (listing_workspace_is_untouched()) {
        if (!authors_any_process())
            return;
        view_watch("", &(struct error){ 0 });
    }
    journal.dormant = false;
    if (!listing_workspace_is_untouched())
        note_change("", MARK_TREE | MARK_SANDBOX);
}

/* A new sandbox or fork needs no save before its first call, which waits for no walk either. */
static void tie_to_no_store(void)
{
    struct error ignored;
    if (journal.saving || journal.ran_untied || !listing_workspace_is_untouched())
        return;
    if (view_of_base().dir == -1)
        journal.tied = journal.dormant = true;
    else
        journal.tied = journal.warming = thread_start(warm, NULL, &ignored) == 0;
}

static bool needs_save(enum history_request request)
{
    bool store_is_lost = request == HISTORY_NO_STORE && *journal.cursor;
    if (request == HISTORY_NO_STORE && !journal.tied)
        tie_to_no_store();
    if (!watches_are_complete() && others_may_write())
        note_unwatched();
    return !journal.tied || journal.sealed || store_is_lost || journal.saving ||
           journal.dirty.marks;
}

int journal_begin_call(struct journal_call *call, const struct task *task,
                       const struct operation *operation, struct error *err)
{
    enum history_request request = task->history;
    *call = (struct journal_call){ .wants_changes = request != HISTORY_OFF };

    hold_mutex(&mutex);
    if ((request == HISTORY_OFF && !journal.started) || start(err) < 0) {
        journal.ran_untied = true;
        return 0;
    }

    watches_read(note_event);
    if (journal.calls || authors_any())
        end_dormancy_if_need_be();
    if ((request == HISTORY_ON || request == HISTORY_NO_STORE) && needs_save(request))
        return error_set(err, ERROR_UNSAVED, "the workspace has changes that history lacks");

    journal.ran_untied |= !journal.tied;
    call->author = json_pack("{ss ss ss*}", "author", "call", "operation", operation->name,
                             "requestId", json_get_text(task->settings.env, "HUTCH_REQUEST_ID"));
    call->changes_before = journal.changes;
    call->next = journal.calls;
    journal.calls = call;
    return 0;
}

json_t *journal_end_call(struct journal_call *call)
{
    json_auto_t *author = call->author;
    if (!author)
        return NULL;

    hold_mutex(&mutex);
    if (notify_tells_authors()) { /* which spares a call the look through /proc */
        watches_read(note_event);
        journal.programs_ran = authors_any();
    } else {
        read_events_and_count_programs();
    }
    note_unwatched();
    end_dormancy_if_need_be();
    if (journal.warming)
        note_change_while_warming();
    if (authors_any())
        check_soon();

    struct journal_call **link = &journal.calls;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;

    if (journal.dirty.marks)
        wake();
    if (!call->wants_changes || (!journal.by_sandbox && journal.changes == call->changes_before))
        return NULL;
    if (journal.by_sandbox && journal.changes != call->changes_before)
        set_author(author);
    return listing_estimate(&journal.dirty);
}

void journal_note_exit(void)
{
    hold_mutex(&mutex);
    if (!journal.started || journal.calls)
        return;
    journal.programs_ran = true;
    note_unwatched();
    read_events_and_count_programs();
}

/* Marks what a store with this cursor may lack. Returns whether the watches are still to be set. */
static bool tie_to_store(const char *cursor)
{
    bool is_first = !journal.tied && !journal.ran_untied;
    bool expected = journal.tied && (text_equal(cursor, journal.cursor) ||
                                     (*cursor && text_equal(cursor, journal.offered)));
    snprintf(journal.cursor, sizeof(journal.cursor), "%s", cursor);
    journal.tied = true;
    if (expected)
        return false;

    if (is_first && text_equal(cursor, HISTORY_CLEAN_CURSOR)) {
        struct path_set mounts = { 0 };
        mounts_mark_hosts(&mounts, MARK_TREE | MARK_HOST);
        note_all(&mounts);
        return mounts_kind("") != MOUNT_HOST;
    }

    bool by_host = is_first && text_equal(cursor, STOPPED_CURSOR) && mounts_kind("") == MOUNT_HOST;
    journal.comparing = true;
    journal.dormant = false;
    note_change("", MARK_TREE | MARK_HOST | (by_host ? 0 : MARK_SANDBOX));
    return false;
}

/* The caller has set `saving`. Releases the mutex meanwhile. */
static void catch_up(const struct task *task, const struct batch *batch)
{
    if (tie_to_store(json_get_text(task->arguments, "cursor") ?: "")) {
        pthread_mutex_unlock(&mutex);
        int status = view_watch("", &(struct error){ 0 });
        pthread_mutex_lock(&mutex);
        if (status < 0 || journal.calls || journal.programs_ran)
            note_change("", MARK_TREE | MARK_SANDBOX | MARK_SUSPECTED);
    }
    if (batch->thorough && look_at_mappings())
        check_soon();
    watches_read(note_event);
    end_dormancy_if_need_be();
}

static void take_paths(struct batch *batch)
{
    if (journal.by_host)
        batch->paths = path_set_take_hosts(&journal.dirty);
    batch->by_host = batch->paths.marks;
    journal.by_host = false;
    if (batch->by_host) {
        batch->head = json_pack("{ss}", "author", "host");
    } else {
        if (batch->thorough)
            large_files_take_due(NO_DEADLINE, &journal.dirty);
        if (journal.dirty.marks)
            batch->head = journal.author ? json_deep_copy(journal.author)
                                         : authors_choose(journal.first_change);
        batch->paths = journal.dirty;
        journal.dirty = (struct path_set){ 0 };
        journal.by_sandbox = false;
        set_author(NULL);
    }
}

/* A cursor that tells of a stop is set by a final save, and replaced by the next. */
static void choose_cursor(struct batch *batch, bool is_final)
{
    bool told_of_stop = text_in(journal.cursor, CHOICES(HISTORY_CLEAN_CURSOR, STOPPED_CURSOR));
    journal.sealed = is_final && !journal.dirty.marks && batch->deleted_file < 0;
    if (!batch->head && (told_of_stop || (journal.sealed && !batch->no_store)))
        batch->head = json_pack("{ss}", "author", "sandbox");
    if (!batch->head)
        return;

    /* Only a comparison finds the files with several names again. */
    random_hex(journal.offered, 25);
    if (journal.sealed)
        snprintf(journal.offered, sizeof(journal.offered), "%s",
                 journal.calls || authors_any_process() || watches_have_linked_files()
                     ? STOPPED_CURSOR
                     : HISTORY_CLEAN_CURSOR);
    json_set_text(batch->head, "cursor", journal.offered);
    if (journal.comparing && (path_set_marks(&batch->paths, "") & MARK_TREE))
        json_set_flag(batch->head, "whole", true);
}

int journal_begin_save(const struct task *task, struct batch *batch, struct error *err)
{
    bool is_final = json_get_flag(task->arguments, "final");
    *batch = (struct batch){
        .no_store = !*(json_get_text(task->arguments, "cursor") ?: ""),
        .thorough = is_final || json_get_flag(task->arguments, "thorough"),
        .deleted_file = -1,
    };

    hold_mutex(&mutex);
    if (start(err) < 0)
        return error_result(err);
    if (batch->no_store && !journal.tied)
        tie_to_no_store();
    while (journal.saving || (journal.warming && !listing_workspace_is_untouched())) {
        if (!task_wait(task, &save_ended, &mutex, NO_DEADLINE))
            return error_set(err, ECANCELED, "cancelled");
    }

    journal.saving = true;
    catch_up(task, batch);
    batch->deleted_file = large_files_take_deleted(&batch->deleted_path);
    if (batch->deleted_file >= 0)
        batch->head = json_pack("{ss}", "author", "sandbox");
    else
        take_paths(batch);
    choose_cursor(batch, is_final);
    return 0;
}

bool journal_end_save(struct batch *batch, const char *cursor)
{
    json_auto_t *head = batch->head;
    bool was_first_part = batch->by_host || batch->deleted_file >= 0;
    drop_fd(&batch->deleted_file);
    free(batch->deleted_path);

    hold_mutex(&mutex);
    if (cursor) {
        snprintf(journal.cursor, sizeof(journal.cursor), "%s", cursor);
        journal.comparing &= !json_get_flag(head, "whole");
    }
    if (cursor || !head) {
        journal.reminder = journal.reminder_gap = 0;
        path_set_free(&batch->paths);
    } else if (batch->paths.marks) {
        path_set_move(&journal.dirty, &batch->paths);
        journal.by_host |= batch->by_host;
        journal.by_sandbox |= !batch->by_host;
        json_object_del(head, "whole");
        if (!batch->by_host && !journal.author)
            set_author(head);
    }

    /* A program that has just written may write on through a mapping, or where no watch is. */
    if (head && (authors_any() || !text_equal(json_get_text(head, "author"), "call")))
        check_soon();
    journal.saving = false;
    pthread_cond_broadcast(&save_ended);
    wake();
    return was_first_part && journal.dirty.marks;
}
