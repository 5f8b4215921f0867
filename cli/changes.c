#include "cli/changes.h"

#include <ctype.h>

#include "cli/pager.h"
#include "lib/text.h"
#include "proto/attachments.h"
#include "proto/print.h"

/* Quoted as git does, if it would otherwise not be one line that means what it says. */
static void print_name(const char *name)
{
    bool is_plain = harmless_prefix(name, strlen(name)) == strlen(name) && !strpbrk(name, "\"\\");
    if (is_plain) {
        fputs(name, stdout);
        return;
    }
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        printf(!isprint(*at) ? "\\%03o" : strchr("\"\\", *at) ? "\\%c" : "%c", *at);
    putchar('"');
}

void print_change(const char *kind, const char *path, bool is_folder, const char *note)
{
    char letter = text_equal(kind, "added") ? 'A' : text_equal(kind, "deleted") ? 'D' : 'M';
    owned_mem char *name =
        xformat("%s%s", text_after(path, WORKSPACE_MOUNT_PATH "/") ?: path ?: "", is_folder ? "/" : "");
    output_colour(letter == 'A' ? COLOUR_GREEN : letter == 'D' ? COLOUR_RED : COLOUR_CYAN);
    putchar(letter);
    output_colour(COLOUR_NONE);
    putchar(' ');
    print_name(name);
    if (note) {
        fputs(" (", stdout);
        print_plain(stdout, note);
        putchar(')');
    }
    putchar('\n');
}

void print_changes(const json_t *result)
{
    size_t index;
    json_t *change;
    json_array_foreach (json_object_get(result, "changes"), index, change) {
        int64_t count = json_get_integer(change, "count");
        owned_mem char *note = xformat("%jd path%s", (intmax_t)count, count == 1 ? "" : "s");
        print_change(json_get_text(change, "kind"), json_get_text(change, "path"),
                     json_get_flag(change, "isDir"), count ? note : NULL);
    }
    if (json_get_flag(result, "truncated"))
        puts("… and more");
}

void complain_of_paths(const json_t *result, const char *key, const char *heading)
{
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(result, key), index, item) {
        const char *path = json_get_text(item, "path") ?: "";
        owned_mem char *message =
            xformat("%s %s: %s", heading, text_after(path, WORKSPACE_MOUNT_PATH "/") ?: path,
                    json_get_text(item, "reason") ?: "");
        complain(message);
    }
}

/* Controls are shown as less shows them. */
static void print_visibly(const char *bytes, size_t size)
{
    for (const char *end = bytes + size; bytes < end;) {
        size_t harmless = harmless_prefix(bytes, (size_t)(end - bytes));
        fwrite(bytes, 1, harmless, stdout);
        bytes += harmless;
        if (bytes == end)
            break;

        unsigned char byte = (unsigned char)*bytes++;
        if (byte == '\t')
            putchar(byte);
        else if (byte < ' ')
            printf("^%c", byte + '@');
        else
            printf("<%02X>", byte);
    }
}

enum patch_part { PART_HEADER, PART_HUNKS, PART_BINARY };

/* No line of a hunk can pass for a header, since it begins with a sign or a space. */
static enum patch_part print_line(const char *line, size_t size, enum patch_part part)
{
    if (text_after(line, "diff "))
        part = PART_HEADER;
    else if (text_after(line, "@@ "))
        part = PART_HUNKS;

    if (part == PART_HEADER && text_after(line, "GIT binary patch")) {
        puts("Binary files differ");
        return PART_BINARY;
    }
    if (part == PART_BINARY)
        return part;

    output_colour(part == PART_HEADER ? COLOUR_BOLD
                  : *line == '@'      ? COLOUR_CYAN
                  : *line == '+'      ? COLOUR_GREEN
                  : *line == '-'      ? COLOUR_RED
                                      : COLOUR_NONE);
    print_visibly(line, size - (line[size - 1] == '\n'));
    output_colour(COLOUR_NONE);
    putchar('\n');
    return part;
}

void print_patch(FILE *patch)
{
    owned_mem char *line = NULL;
    size_t capacity = 0;
    enum patch_part part = PART_HEADER;
    for (ssize_t size; (size = getline(&line, &capacity, patch)) > 0;) {
        if (output_is_for_person())
            part = print_line(line, (size_t)size, part);
        else
            fwrite(line, 1, (size_t)size, stdout);
    }
}
