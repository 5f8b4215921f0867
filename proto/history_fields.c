#include "proto/history_fields.h"

/* clang-format off */
const struct field history_entry_fields[] = {
    { .name = "id", .required = true, .help = "Its checkpoint: the state after it." },
    { .name = "previous", .help = "The checkpoint before it. The first entry has none." },
    { .name = "createdAt", .required = true },
    { .name = "source", .required = true,
      .choices = CHOICES("start", "call", "job", "terminal", "editor", "host", "sandbox", "mixed"),
      .help = "Who made the changes. host is a person, in a mounted folder." },
    { .name = "user" },
    { .name = "key" },
    { .name = "operation" },
    { .name = "detail", .help = "Such as the command." },
    { .name = "requestId" },
    { .name = "job" },
    { .name = "undone", .help = "The entry that it undid." },
    { .name = "restored", .help = "The checkpoint that it restored." },
    { .name = "fork", .help = "The sandbox whose changes it applied." },
    { .name = "forkCheckpoint" },
    { .name = "merged", .type = FIELD_INTEGER, .help = "How many old entries it stands for." },
    { .name = "folded", .type = FIELD_INTEGER, .help = "How many like it are left out below it." },
    { .name = "added", .type = FIELD_INTEGER },
    { .name = "modified", .type = FIELD_INTEGER },
    { .name = "deleted", .type = FIELD_INTEGER },
    { .name = "paths", .type = FIELD_LIST, .help = "Its first five, source first.",
      .fields = FIELDS(
          { .name = "path", .required = true, .help = "Relative to /workspace." },
          { .name = "change", .required = true, .choices = CHOICES("added", "modified", "deleted") },
          { .name = "notSaved", .help = "Why history lacks its content." },
          { .name = "lastSaved", .help = "Then: when the version that it has was written." }) },
    { 0 },
};
/* clang-format on */
