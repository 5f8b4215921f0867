#include "guest/journal/authors.h"

#include "guest/process_tree.h"
#include "lib/io.h"
#include "lib/text.h"
#include "lib/thread.h"
#include "proto/supervisor.h"

/* The events of a change may be read after its author has shown activity. */
#define ACTIVITY_SLACK_MS 250
/* A named program stays a suspect for so long after it has been removed. */
#define LINGER_MS 10000

/* How much a sign speaks for an author. Activity adds to one of the others. */
enum { WEIGHT_EXISTS = 1, WEIGHT_RAN = 2, WEIGHT_ACTIVE = 3, WEIGHT_WROTE = 5 };

/* Sums over processes, which include the children that each has reaped. */
struct effort {
    uint64_t written; /* to files */
    uint64_t calls;   /* that read or write anything */
};

struct suspect {
    struct suspect *next;
    pid_t reaper; /* 0 once it has been removed */
    json_t *author;
    int64_t active;
    struct effort effort; /* when it last started afresh */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct suspect *suspects;
static struct effort effort_of_others;

void authors_add(pid_t reaper, const json_t *author)
{
    struct suspect *suspect = xzalloc(sizeof(*suspect));
    hold_mutex(&mutex);
    *suspect = (struct suspect){ suspects, reaper, json_deep_copy(author) };
    suspects = suspect;
}

void authors_remove(pid_t reaper)
{
    hold_mutex(&mutex);
    for (struct suspect **link = &suspects, *suspect; (suspect = *link);) {
        if (suspect->reaper == reaper)
            suspect->reaper = 0;
        if (suspect->reaper || (suspect->author && clock_ms() - suspect->active < LINGER_MS)) {
            link = &suspect->next;
            continue;
        }
        *link = suspect->next;
        json_decref(suspect->author);
        free(suspect);
    }
}

bool authors_any(void)
{
    hold_mutex(&mutex);
    const struct suspect *suspect = suspects;
    while (suspect && !suspect->reaper)
        suspect = suspect->next;
    return suspect;
}

void authors_note_activity(pid_t reaper)
{
    hold_mutex(&mutex);
    for (struct suspect *suspect = suspects; suspect; suspect = suspect->next) {
        if (suspect->reaper == reaper)
            suspect->active = clock_ms();
    }
}

static bool is_guests_own(pid_t pid)
{
    owned_mem char *path = xformat("/proc/%d/comm", pid);
    owned_buffer struct buffer name = { 0 };
    file_load(AT_FDCWD, path, &name, &(struct error){ 0 });
    return text_equal(name.data, "hutch-spawner\n") || text_equal(name.data, "hutch-reaper\n");
}

static void list_beneath(pid_t root, const struct pids *spared, struct pids *into)
{
    owned_pids struct pids found = { 0 };
    process_tree_children(root, &found);
    for (size_t i = 0; i < found.count && i < SANDBOX_PIDS_MAX; i++) {
        pid_t pid = found.items[i];
        if (pids_contain(spared, pid))
            continue;
        process_tree_children(pid, &found);
        if (!is_guests_own(pid))
            pids_add(into, pid);
    }
}

/* A walk of the tree could miss a process whose parent ends meanwhile, so this reads /proc. */
static pid_t next_process(DIR *processes)
{
    for (struct dirent *entry; processes && (entry = dir_next(processes));) {
        int64_t pid;
        if (parse_count(entry->d_name, &pid) && pid != getpid() && !is_guests_own((pid_t)pid))
            return (pid_t)pid;
    }
    return 0;
}

void authors_list_processes(struct pids *into)
{
    owned_dir DIR *processes = dir_open(AT_FDCWD, "/proc");
    for (pid_t pid; (pid = next_process(processes));)
        pids_add(into, pid);
}

bool authors_any_process(void)
{
    owned_dir DIR *processes = dir_open(AT_FDCWD, "/proc");
    return !processes || next_process(processes);
}

/*
 * How much speaks for the processes beneath `root`, judging by their effort since `effort`, which
 * it updates. 0 if there are none.
 */
static int weigh(pid_t root, const struct pids *spared, struct effort *effort)
{
    owned_pids struct pids processes = { 0 };
    if (root)
        list_beneath(root, spared, &processes);

    struct effort now = { 0 }, before = *effort;
    for (size_t i = 0; i < processes.count; i++) {
        owned_mem char *path = xformat("/proc/%d/io", processes.items[i]);
        owned_buffer struct buffer text = { 0 };
        file_load(AT_FDCWD, path, &text, &(struct error){ 0 });
        now.written += text_number(buffer_text(&text), "\nwrite_bytes:");
        now.calls += text_number(buffer_text(&text), "\nsyscr:") +
                     text_number(buffer_text(&text), "\nsyscw:");
    }
    *effort = now;
    if (processes.count == 0)
        return 0;
    return now.written > before.written ? WEIGHT_WROTE
           : now.calls != before.calls  ? WEIGHT_RAN
                                        : WEIGHT_EXISTS;
}

json_t *authors_choose(int64_t since)
{
    const struct pids nobody = { 0 };
    owned_pids struct pids named = { 0 };
    const struct suspect *best = NULL;
    int most = 0;
    int64_t latest = 0;

    hold_mutex(&mutex);
    for (struct suspect *suspect = suspects; suspect; suspect = suspect->next) {
        if (!suspect->author)
            continue;
        pids_add(&named, suspect->reaper);
        int weight = weigh(suspect->reaper, &nobody, &suspect->effort);
        weight += suspect->active >= since - ACTIVITY_SLACK_MS ? WEIGHT_ACTIVE : 0;
        if (weight == 0 || weight < most || (weight == most && suspect->active < latest))
            continue;
        best = weight == most && suspect->active == latest ? NULL : suspect;
        most = weight;
        latest = suspect->active;
    }
    if (named.count > 0 && weigh(getpid(), &named, &effort_of_others) > most)
        best = NULL;
    return best ? json_deep_copy(best->author) : json_pack("{ss}", "author", "sandbox");
}

void authors_start_afresh(void)
{
    json_decref(authors_choose(0));
}
