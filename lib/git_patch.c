#include "lib/git_patch.h"

#include <nettle/sha1.h>
#include <sys/param.h>
#include <zlib.h>

#include "lib/text.h"

#define BYTES_PER_LINE 52
#define SHORT_ID_DIGITS 7

void patch_side_free(struct patch_side *side)
{
    buffer_free(&side->content);
}

void git_patch_add_name(struct buffer *into, const char *prefix, const char *path)
{
    bool valid = utf8_valid_prefix(path, strlen(path)) == strlen(path), plain = true;
    owned_buffer struct buffer escaped = { 0 };

    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        bool odd = *at < ' ' || *at == '"' || *at == '\\' || *at == 0x7f || (*at > 0x7f && !valid);
        buffer_printf(&escaped, odd ? "\\%03o" : "%c", *at);
        plain &= !odd && *at != ' ';
    }
    buffer_printf(into, plain ? "%s%s" : "\"%s%s\"", prefix, buffer_text(&escaped));
}

static void add_object_id(struct buffer *into, const struct patch_side *side, size_t digits)
{
    uint8_t digest[SHA1_DIGEST_SIZE] = { 0 };
    if (side->mode) {
        owned_mem char *head = xformat("blob %zu", side->content.size);
        struct sha1_ctx context;
        sha1_init(&context);
        sha1_update(&context, strlen(head) + 1, (const uint8_t *)head);
        sha1_update(&context, side->content.size, (const uint8_t *)buffer_text(&side->content));
        sha1_digest(&context, sizeof(digest), digest);
    }

    size_t start = into->size;
    for (size_t i = 0; i < sizeof(digest); i++)
        buffer_printf(into, "%02x", digest[i]);
    buffer_truncate(into, start + digits);
}

/* Only this line tells GNU patch of a link, or that an empty file is to go. */
static void add_index(struct buffer *into, const struct patch_side *old,
                      const struct patch_side *new, size_t digits)
{
    buffer_add_text(into, "index ");
    add_object_id(into, old, digits);
    buffer_add_text(into, "..");
    add_object_id(into, new, digits);
    if (old->mode == new->mode)
        buffer_printf(into, " %06o", new->mode);
    buffer_add_text(into, "\n");
}

/* A letter for the size, and then five digits of base 85 for each four bytes. */
static void add_base85_line(struct buffer *into, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                 "abcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    buffer_add(into, &digits[9 + size], 1);

    for (size_t at = 0; at < size; at += 4) {
        uint32_t value = 0;
        for (size_t i = at; i < at + 4; i++)
            value = value << 8 | (i < size ? bytes[i] : 0);

        char group[5];
        for (int i = 4; i >= 0; i--, value /= 85)
            group[i] = digits[value % 85];
        buffer_add(into, group, sizeof(group));
    }
    buffer_add_text(into, "\n");
}

static void add_literal(struct buffer *into, const struct buffer *content)
{
    uLongf size = compressBound(content->size);
    owned_mem uint8_t *packed = xrealloc(NULL, size);
    if (compress2(packed, &size, (const Bytef *)buffer_text(content), content->size,
                  Z_BEST_SPEED) != Z_OK)
        abort(); /* only a lack of memory can cause this */

    buffer_printf(into, "literal %zu\n", content->size);
    for (size_t at = 0; at < size; at += BYTES_PER_LINE)
        add_base85_line(into, packed + at, MIN(BYTES_PER_LINE, size - at));
    buffer_add_text(into, "\n");
}

static void add_label(struct buffer *into, const char *mark, const char *prefix, const char *path,
                      const struct patch_side *side)
{
    buffer_add_text(into, mark);
    if (side->mode)
        git_patch_add_name(into, prefix, path);
    else
        buffer_add_text(into, "/dev/null");
    buffer_add_text(into, "\n");
}

static void add_heading(struct buffer *into, const char *path, mode_t old, mode_t new)
{
    buffer_add_text(into, "diff --git ");
    git_patch_add_name(into, "a/", path);
    buffer_add_text(into, " ");
    git_patch_add_name(into, "b/", path);
    buffer_add_text(into, "\n");

    if (!old)
        buffer_printf(into, "new file mode %06o\n", new);
    else if (!new)
        buffer_printf(into, "deleted file mode %06o\n", old);
    else if (old != new)
        buffer_printf(into, "old mode %06o\nnew mode %06o\n", old, new);
}

void git_patch_add(struct buffer *into, const char *path, const struct patch_side *old,
                   const struct patch_side *new, const struct buffer *hunks)
{
    bool same = old->content.size == new->content.size &&
                !memcmp(buffer_text(&old->content), buffer_text(&new->content), old->content.size);
    if (same && old->mode == new->mode)
        return;

    add_heading(into, path, old->mode, new->mode);
    if (same && old->mode && new->mode)
        return;

    /* git checks a binary patch against whole ids. */
    add_index(into, old, new, hunks ? SHORT_ID_DIGITS : 2 * SHA1_DIGEST_SIZE);
    if (same)
        return;
    if (hunks) {
        add_label(into, "--- ", "a/", path, old);
        add_label(into, "+++ ", "b/", path, new);
        buffer_add(into, buffer_text(hunks), hunks->size);
    } else {
        buffer_add_text(into, "GIT binary patch\n");
        add_literal(into, &new->content);
        add_literal(into, &old->content);
    }
}
