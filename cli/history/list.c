/* `hutch history`. */
#include <sys/param.h>

#include "cli/changes.h"
#include "cli/history/selection.h"
#include "cli/pager.h"
#include "lib/clock.h"
#include "lib/text.h"

#define PAGE_ENTRIES 200
#define DETAIL_BYTES 100

static void print_local_time(const char *text)
{
    struct timespec time = { 0 };
    struct tm parts;
    char local[32];
    timestamp_parse(text ?: "", &time);
    strftime(local, sizeof(local), "%F %T", localtime_r(&time.tv_sec, &parts));
    fputs(local, stdout);
}

static char *author_of(const json_t *entry)
{
    const char *source = json_get_text(entry, "source") ?: "";
    const char *user = json_get_text(entry, "user"), *key = json_get_text(entry, "key");
    if (text_equal(source, "call") && user)
        return xformat("%s%s%s", user, key ? "/" : "", key ?: "");
    if (text_equal(source, "job") && json_get_text(entry, "job"))
        return xformat("job %s", json_get_text(entry, "job"));
    return xstrdup(source);
}

/* The start of its first line, without the other arguments that follow a command or path. */
static void print_detail(const char *detail)
{
    size_t whole = (size_t)((strstr(detail, " ⟦") ?: strchr(detail, '\0')) - detail);
    size_t size = utf8_whole_prefix(detail, MIN(strcspn(detail, "\n"), MIN(whole, DETAIL_BYTES)));
    owned_mem char *start = xformat(" %.*s%s", (int)size, detail, size < whole ? " …" : "");
    print_plain(stdout, start);
}

static void print_heading(const json_t *entry)
{
    owned_mem char *author = author_of(entry);
    output_colour(COLOUR_YELLOW);
    print_plain(stdout, json_get_text(entry, "id"));
    output_colour(COLOUR_NONE);
    fputs("  ", stdout);
    print_local_time(json_get_text(entry, "createdAt"));
    fputs("  ", stdout);
    print_plain(stdout, author);

    if (json_get_text(entry, "operation")) {
        fputs("  ", stdout);
        print_plain(stdout, json_get_text(entry, "operation"));
    }
    output_colour(COLOUR_BOLD);
    const char *detail = json_get_text(entry, "undone") ?: json_get_text(entry, "detail");
    if (detail)
        print_detail(detail);
    output_colour(COLOUR_NONE);
    if (json_get_integer(entry, "merged") > 1)
        printf(" (%jd entries merged)", (intmax_t)json_get_integer(entry, "merged"));
    if (json_get_integer(entry, "folded") > 0)
        printf(" (and %jd like it)", (intmax_t)json_get_integer(entry, "folded"));
    putchar('\n');
}

/* What .git holds says nothing to a reader, so it takes one line. */
static void print_paths(const json_t *entry)
{
    size_t index, shown = 0;
    bool has_git = false;
    json_t *path;
    json_array_foreach (json_object_get(entry, "paths"), index, path) {
        const char *name = json_get_text(path, "path"), *reason = json_get_text(path, "notSaved");
        bool in_git = text_after(name, ".git/");
        if (in_git && has_git)
            continue;
        has_git |= in_git || text_equal(name, ".git");
        shown++;

        owned_mem char *note = reason ? xformat("not saved: %s", reason) : NULL;
        fputs("    ", stdout);
        print_change(in_git ? "modified" : json_get_text(path, "change"), in_git ? ".git" : name,
                     false, note);
    }

    int64_t total = json_get_integer(entry, "added") + json_get_integer(entry, "modified") +
                    json_get_integer(entry, "deleted");
    if (total > (int64_t)shown)
        printf("    … %jd paths in all\n", (intmax_t)total);
}

/* Page by page, as the reader goes on. With `collected`, the entries go there instead. */
static int print_entries(const struct selection *selection, const json_t *options,
                         json_t *collected, struct error *err)
{
    owned_mem char *before = NULL;
    int64_t left = json_get_integer(options, "limit") ?: INT64_MAX;
    do {
        json_auto_t *page = NULL;
        if (selection_list(selection, before, MIN(left, PAGE_ENTRIES),
                           !json_get_flag(options, "all"), &page, err) < 0)
            return error_result(err);
        if (!before && json_get_text(page, "message"))
            complain(json_get_text(page, "message"));

        size_t index;
        json_t *entry, *entries = json_object_get(page, "entries");
        json_array_extend(collected, entries);
        json_array_foreach (collected ? NULL : entries, index, entry) {
            print_heading(entry);
            if (!json_get_flag(options, "oneline"))
                print_paths(entry);
        }
        left -= (int64_t)json_array_size(entries);
        free(before);
        before = json_get_text(page, "next") ? xstrdup(json_get_text(page, "next")) : NULL;
    } while (before && left > 0);
    return 0;
}

static int run_history(const struct invocation *invocation, struct error *err)
{
    const json_t *options = invocation->options;
    owned_selection struct selection selection = { 0 };
    if (selection_open(options, invocation->operands, 0, &selection, err) < 0)
        return error_result(err);

    json_auto_t *all = json_get_flag(options, "json") ? json_pack("{s[]}", "entries") : NULL;
    if (!all)
        output_begin_paged(options);
    int status = print_entries(&selection, options, json_object_get(all, "entries"), err);
    if (all && status == 0)
        print_json(all);
    return output_end(err) ?: status;
}

/* clang-format off */
const struct command history_command = {
    .name = "history",
    .operands = "[PATH]...",
    .summary = "List the changes to a workspace, newest first.",
    .details = "Each entry begins with its checkpoint, which names the files as they were after it.\n"
               PATHS_HELP,
    .options = FIELDS(
        { .name = "limit", .aliases = "n", .type = FIELD_INTEGER, .least = 1, .most = INT_MAX,
          .help = "Only so many entries." },
        { .name = "oneline", .type = FIELD_FLAG, .help = "Leave out the paths." },
        { .name = "all", .type = FIELD_FLAG, .help = "Do not fold the entries of a job's growing log." },
        PAGER_OPTIONS,
        SELECTION_OPTIONS),
    .most_operands = INT_MAX,
    .run = run_history,
};
/* clang-format on */
