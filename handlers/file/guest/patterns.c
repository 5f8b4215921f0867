#include "handlers/file/guest/patterns.h"

#include <ctype.h>
#include <fnmatch.h>
#include <regex.h>

#include "lib/text.h"

/* What follows the first part of a path, or NULL. */
static const char *next_part(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

static bool first_parts_match(const char *glob, const char *path)
{
    owned_mem char *wanted = xstrndup(glob, strcspn(glob, "/"));
    owned_mem char *name = xstrndup(path, strcspn(path, "/"));
    return fnmatch(wanted, name, 0) == 0;
}

static bool parts_match(const char *glob, const char *path)
{
    /* After a mismatch the latest "**" takes one more folder. */
    const char *after_stars = NULL, *untaken = NULL;

    while (path) {
        if (text_equal(glob, "**"))
            return true;
        if (text_after(glob, "**/")) {
            glob = after_stars = text_after(glob, "**/");
            untaken = path;
        } else if (glob && first_parts_match(glob, path)) {
            glob = next_part(glob);
            path = next_part(path);
        } else if (untaken) {
            glob = after_stars;
            path = untaken = next_part(untaken);
        } else {
            return false;
        }
    }
    return !glob;
}

bool glob_matches(const char *glob, const char *path)
{
    const char *open = strchr(glob, '{');
    const char *close = open ? strchr(open, '}') : NULL;
    if (!close && !strchr(glob, '/'))
        return fnmatch(glob, basename(path), 0) == 0;
    if (!close)
        return parts_match(text_after(glob, "/") ?: glob, path);

    for (const char *choice = open + 1; choice <= close;) {
        int size = (int)strcspn(choice, ",}");
        owned_mem char *chosen =
            xformat("%.*s%.*s%s", (int)(open - glob), glob, size, choice, close + 1);
        if (glob_matches(chosen, path))
            return true;
        choice += size + 1;
    }
    return false;
}

static const struct escape {
    char letter;
    const char *outside, *inside; /* of brackets */
} escapes[] = {
    { 'd', "[0-9]", "0-9" },
    { 'w', "\\w", "[:alnum:]_" },
    { 's', "\\s", "[:space:]" },
    { 't', "\t", "\t" },
    { 'D', "[^0-9]" },
    { 'W', "\\W" },
    { 'S', "\\S" },
    { 'b', "\\b" },
    { 'B', "\\B" },
    { '<', "\\<", "<" },
    { '>', "\\>", ">" },
};

static bool add_escape(char letter, bool in_brackets, struct buffer *posix)
{
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        const char *meaning = in_brackets ? escapes[i].inside : escapes[i].outside;
        if (escapes[i].letter == letter && meaning) {
            buffer_add_text(posix, meaning);
            return true;
        }
    }
    if (!ispunct((unsigned char)letter) && letter != ' ')
        return false;

    /* In brackets POSIX has no backslash, but "[.-.]" is a plain dash anywhere. */
    buffer_printf(posix, in_brackets ? "[.%c.]" : "[[.%c.]]", letter);
    return true;
}

/* Each of these two returns what follows the piece at `at`, or NULL if that is beyond libc. */
static const char *add_brackets(const char *at, struct buffer *posix)
{
    size_t opening = at[1] == '^' ? 2 : 1;
    opening += at[opening] == ']';
    buffer_add(posix, at, opening);

    for (at += opening; *at && *at != ']';) {
        const char *class_end = text_after(at, "[:") ? strstr(at, ":]") : NULL;
        size_t size = class_end ? (size_t)(class_end + 2 - at) : *at == '\\' ? 2 : 1;
        if (*at != '\\')
            buffer_add(posix, at, size);
        else if (!add_escape(at[1], true, posix))
            return NULL;
        at += size;
    }
    return at;
}

static const char *add_piece(const char *at, struct buffer *posix)
{
    if (*at == '[')
        return add_brackets(at, posix);
    if (*at == '\\')
        return add_escape(at[1], false, posix) ? at + 2 : NULL;

    buffer_add(posix, at, 1);
    if (text_after(at, "(?"))
        return text_after(at, "(?:");

    /* A lazy repetition finds the same lines as a greedy one. */
    return strchr("*+?}", *at) && at[1] == '?' ? at + 2 : at + 1;
}

int regex_translate(const char *pattern, struct buffer *posix, int *flags, struct error *err)
{
    const char *caseless = text_after(pattern, "(?i)");
    *flags = REG_EXTENDED | REG_NOSUB | (caseless ? REG_ICASE : 0);

    for (const char *at = caseless ?: pattern, *next; *at; at = next) {
        if (!(next = add_piece(at, posix)))
            return error_set(err, EINVAL,
                             "the pattern's \"%.12s\" needs ripgrep, which this sandbox's image "
                             "lacks; write it more plainly",
                             at);
    }
    return 0;
}
