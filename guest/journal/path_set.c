#include "guest/journal/path_set.h"

#include "lib/pathname.h"

#define PATH_OVERHEAD 128
/* Past the first weight only trees are added, and past the second only the workspace. */
#define FILES_WEIGHT (2 * MIB)
#define TREES_WEIGHT (4 * MIB)

size_t path_parent_size(const char *path, size_t size)
{
    const char *slash = memrchr(path, '/', size);
    return slash ? (size_t)(slash - path) : 0;
}

bool path_is_in(const char *path, const char *top)
{
    return !*top || pathname_within(path, top);
}

char *path_join_name(const char *folder, const char *name)
{
    return xformat("%s%s%s", folder, *folder && *name ? "/" : "", name);
}

void path_set_free(struct path_set *set)
{
    json_decref(set->marks);
    *set = (struct path_set){ 0 };
}

static unsigned marks_of(const json_t *value)
{
    return (unsigned)json_integer_value(value);
}

static unsigned marks_at(const struct path_set *set, const char *path, size_t size)
{
    return marks_of(json_object_getn(set->marks, path, size));
}

void path_set_add(struct path_set *set, const char *path, unsigned marks)
{
    size_t size = strlen(path);
    if (set->weight > FILES_WEIGHT && !marks_at(set, path, size)) {
        size = marks & MARK_TREE ? size : path_parent_size(path, size);
        marks |= MARK_TREE;
        while (set->weight > TREES_WEIGHT && size > 0 && !marks_at(set, path, size))
            size = path_parent_size(path, size);
    }

    json_t *earlier = json_object_getn(set->marks, path, size);
    if (earlier) {
        unsigned suspected = marks & marks_of(earlier) & MARK_SUSPECTED;
        json_integer_set(earlier, ((marks | marks_of(earlier)) & ~MARK_SUSPECTED) | suspected);
        return;
    }
    set->marks = set->marks ?: json_object();
    set->weight += size + PATH_OVERHEAD;
    json_object_setn_new_nocheck(set->marks, path, size, json_integer(marks));
}

void path_set_move(struct path_set *into, struct path_set *from)
{
    const char *path;
    json_t *marks;
    json_object_foreach (from->marks, path, marks)
        path_set_add(into, path, marks_of(marks));
    path_set_free(from);
}

unsigned path_set_marks(const struct path_set *set, const char *path)
{
    size_t size = strlen(path);
    unsigned marks = marks_at(set, path, size);
    while (size > 0) {
        size = path_parent_size(path, size);
        unsigned above = marks_at(set, path, size);
        marks |= above & MARK_TREE ? above : 0;
    }
    return marks;
}

/* The size of the outermost tree that holds `path`, or that of `path` itself. */
static size_t top_size(const struct path_set *set, const char *path)
{
    size_t top = strlen(path);
    for (size_t size = top; size > 0;) {
        size = path_parent_size(path, size);
        top = marks_at(set, path, size) & MARK_TREE ? size : top;
    }
    return top;
}

static int by_bytes(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

const char **path_set_tops(const struct path_set *set)
{
    const char **tops = xzalloc((json_object_size(set->marks) + 1) * sizeof(*tops));
    size_t count = 0;

    const char *path;
    json_t *marks;
    json_object_foreach (set->marks, path, marks) {
        if (!path[top_size(set, path)])
            tops[count++] = path;
    }
    qsort(tops, count, sizeof(*tops), by_bytes);
    return tops;
}

struct path_set path_set_take_hosts(struct path_set *set)
{
    json_auto_t *shared = json_object(); /* the tops in which the sandbox has had a hand */
    struct path_set hosts = { 0 }, rest = { 0 };

    const char *path;
    json_t *marks;
    json_object_foreach (set->marks, path, marks) {
        if (marks_of(marks) & MARK_SANDBOX)
            json_object_setn_new_nocheck(shared, path, top_size(set, path), json_true());
    }
    json_object_foreach (set->marks, path, marks) {
        bool is_shared = json_object_getn(shared, path, top_size(set, path));
        path_set_add(is_shared ? &rest : &hosts, path, marks_of(marks));
    }
    path_set_free(set);
    *set = rest;
    return hosts;
}
