#include "handlers/history/worker/text_diff.h"

#include <dlfcn.h>
#include <git2.h>

#include "lib/thread.h"

/* clang-format off */
#define FUNCTIONS(each) \
    each(git_libgit2_init) each(git_patch_from_buffers) each(git_patch_to_buf) \
    each(git_patch_free) each(git_buf_dispose) each(git_merge_file) each(git_merge_file_result_free)
/* clang-format on */

#define MEMBER(name) typeof(name) *(name);
static struct {
    FUNCTIONS(MEMBER)
} libgit2;

static int load(struct error *err)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static bool whole;
    hold_mutex(&mutex);
    if (whole)
        return 0;

    void *library = dlopen("libgit2.so." LIBGIT2_SOVERSION, RTLD_NOW);
    whole = library != NULL;
#define FIND(name) whole = whole && (libgit2.name = dlsym(library, #name));
    FUNCTIONS(FIND)
    whole = whole && libgit2.git_libgit2_init() > 0;
    if (!whole)
        return error_set(err, EIO,
                         "patches and merges need the package libgit2-" LIBGIT2_SOVERSION
                         " on the server (%s)",
                         dlerror() ?: "it did not start");
    return 0;
}

bool text_is_comparable(const struct buffer *text)
{
    if (text->size > TEXT_DIFF_SIZE_LIMIT || strlen(buffer_text(text)) != text->size)
        return false;
    size_t lines = 0;
    for (const char *at = buffer_text(text); (at = strchr(at, '\n')); at++)
        lines++;
    return lines <= TEXT_DIFF_LINE_LIMIT;
}

int text_add_hunks(struct buffer *into, const struct buffer *old, const struct buffer *new,
                   struct error *err)
{
    if (load(err) < 0)
        return error_result(err);

    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
    git_patch *patch = NULL;
    git_buf text = { 0 };
    bool failed = libgit2.git_patch_from_buffers(&patch, buffer_text(old), old->size, "file",
                                                 buffer_text(new), new->size, "file", &options) ||
                  libgit2.git_patch_to_buf(&text, patch);

    const char *hunks = failed || !text.size ? NULL : strstr(text.ptr, "\n@@ ");
    if (hunks)
        buffer_add_text(into, hunks + 1);
    libgit2.git_buf_dispose(&text);
    libgit2.git_patch_free(patch);
    return failed ? error_set(err, EIO, "libgit2 could not compare two files") : 0;
}

static git_merge_file_input input_of(const struct buffer *text)
{
    return (git_merge_file_input){ .version = GIT_MERGE_FILE_INPUT_VERSION,
                                   .ptr = buffer_text(text),
                                   .size = text->size };
}

int text_merge(struct buffer *into, const struct buffer *base, const struct buffer *ours,
               const struct buffer *theirs, struct error *err)
{
    if (load(err) < 0)
        return error_result(err);

    const git_merge_file_input inputs[] = { input_of(base), input_of(ours), input_of(theirs) };
    git_merge_file_result result = { 0 };
    if (libgit2.git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], NULL) < 0)
        return error_set(err, EIO, "libgit2 could not merge a file");

    bool clean = result.automergeable;
    if (clean)
        buffer_add(into, result.ptr ?: "", result.len);
    libgit2.git_merge_file_result_free(&result);
    return clean;
}
