#include "handlers/operation.h"

guest_handler file_read, file_write, file_list, file_search, file_replace, file_delete, file_move;
renderer render_file, render_listing, render_matches;

/* clang-format off */
#define PATH_ARGUMENT                                                                              \
    { .name = "path", .required = true, .help = "Relative to /workspace, or under it or /tmp." }
#define ENCODINGS CHOICES("utf-8|utf8", "base64")
#define PATH_RESULT { .name = "path", .required = true, .help = "Absolute, with links resolved." }

const struct operation file_operations[] = {
    {
        .name = "file_read",
        .title = "Read a file",
        .help = "Read a file, or a range of its lines or bytes. An image comes back as an image.",
        .arguments = FIELDS(
            PATH_ARGUMENT,
            { .name = "startLine", .type = FIELD_INTEGER, .least = 1, .help = "Counted from 1." },
            { .name = "endLine", .type = FIELD_INTEGER, .least = 1, .help = "Inclusive." },
            { .name = "offset", .type = FIELD_INTEGER, .help = "Byte to start at." },
            { .name = "limit", .type = FIELD_INTEGER, .least = 1, .help = "Most bytes to read." },
            { .name = "encoding", .choices = ENCODINGS,
              .help = "Default: utf-8 for text, else base64." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(
            PATH_RESULT,
            { .name = "content", .required = true, .verbatim = true },
            { .name = "encoding", .required = true, .choices = CHOICES("utf-8", "base64") },
            { .name = "mimeType", .most = 64, .help = "Set when the content is a whole image." },
            { .name = "size", .type = FIELD_INTEGER, .help = "Of the whole file." },
            { .name = "truncated", .type = FIELD_FLAG, .help = "More follows at nextOffset." },
            { .name = "nextOffset", .type = FIELD_INTEGER },
            MESSAGE_RESULT),
        .tool = true,
        .route = { "POST", "/v1/file/read" },
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        .effect = EFFECT_NONE,
        .idempotent = true,
        IN_GUEST(file_read),
        RENDERED_BY(render_file),
    },
    {
        .name = "file_write",
        .title = "Write a file",
        .help = "Create, overwrite or append to a file, making its folders. To change part of a "
                "file use file_replace.",
        .arguments = FIELDS(
            PATH_ARGUMENT,
            { .name = "content", .required = true, .verbatim = true, .most = REQUEST_BODY_LIMIT,
              .help = "What to write." },
            { .name = "append", .type = FIELD_FLAG, .help = "Add to the end." },
            { .name = "encoding", .choices = ENCODINGS, .fallback = "utf-8", .help = "Of content." },
            { .name = "mode", .type = FIELD_MODE, .help = "Octal, such as \"0755\"." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(PATH_RESULT, { .name = "size", .type = FIELD_INTEGER }, MESSAGE_RESULT),
        .tool = true,
        .route = { "POST", "/v1/file/write" },
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        IN_GUEST(file_write),
    },
    {
        .name = "file_list",
        .title = "List a folder",
        .help = "List a folder with sizes, or the tree beneath it.",
        .arguments = FIELDS(
            { .name = "path", .fallback = ".", .help = "The folder." },
            { .name = "recursive", .type = FIELD_FLAG, .help = "Go into subfolders." },
            { .name = "showHidden", .type = FIELD_FLAG, .help = "Include dot files." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(
            PATH_RESULT,
            { .name = "entries", .type = FIELD_LIST, .required = true, .fields = FIELDS(
                { .name = "name", .required = true },
                { .name = "path", .required = true },
                { .name = "isDir", .type = FIELD_FLAG },
                { .name = "size", .type = FIELD_INTEGER },
                { .name = "modTime" },
                { .name = "mode", .type = FIELD_MODE },
                { .name = "link", .help = "What a symbolic link points to." }) },
            { .name = "truncated", .type = FIELD_FLAG },
            MESSAGE_RESULT),
        .tool = true,
        .route = { "POST", "/v1/file/list" },
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        .effect = EFFECT_NONE,
        .idempotent = true,
        IN_GUEST(file_list),
        RENDERED_BY(render_listing),
    },
    {
        .name = "file_search",
        .title = "Search files",
        .help = "Find lines that match a regular expression, or with filePattern alone find files "
                "by name. Uses ripgrep and honours .gitignore.",
        .arguments = FIELDS(
            { .name = "pattern", .help = "A regular expression; (?i) ignores case." },
            { .name = "path", .fallback = ".", .help = "A folder or a file." },
            { .name = "filePattern", .help = "A glob, such as *.py or src/**/*.ts." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(
            { .name = "matches", .type = FIELD_LIST, .required = true, .fields = FIELDS(
                { .name = "path", .required = true },
                { .name = "line", .type = FIELD_INTEGER },
                { .name = "text", .verbatim = true }) },
            { .name = "truncated", .type = FIELD_FLAG },
            MESSAGE_RESULT),
        .tool = true,
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        .effect = EFFECT_NONE,
        .idempotent = true,
        IN_GUEST(file_search),
        RENDERED_BY(render_matches),
    },
    {
        .name = "file_replace",
        .title = "Edit a file",
        .help = "Replace exact text in a file. It must occur once, unless replaceAll is set. Line "
                "endings and all other bytes are kept.",
        .arguments = FIELDS(
            PATH_ARGUMENT,
            { .name = "search", .required = true, .most = REQUEST_BODY_LIMIT,
              .help = "Literal text, not a pattern." },
            { .name = "replace", .required = true, .verbatim = true, .most = REQUEST_BODY_LIMIT,
              .help = "The text to put there." },
            { .name = "replaceAll", .type = FIELD_FLAG, .help = "Replace every occurrence." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(PATH_RESULT, { .name = "replaced", .type = FIELD_INTEGER }, MESSAGE_RESULT),
        .tool = true,
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        IN_GUEST(file_replace),
    },
    {
        .name = "file_delete",
        .title = "Delete a file",
        .help = "Delete a file, a link or a folder.",
        .arguments = FIELDS(
            PATH_ARGUMENT,
            { .name = "recursive", .type = FIELD_FLAG, .help = "Needed for a folder with files." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(PATH_RESULT, MESSAGE_RESULT),
        .tool = true,
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        .idempotent = true,
        IN_GUEST(file_delete),
    },
    {
        .name = "file_move",
        .title = "Move a file",
        .help = "Move or rename a file or a folder.",
        .arguments = FIELDS(
            { .name = "source", .aliases = "src", .required = true, .help = "What to move." },
            { .name = "destination", .aliases = "dest", .required = true,
              .help = "The full new path." },
            { .name = "overwrite", .type = FIELD_FLAG, .help = "Replace an existing file." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(PATH_RESULT, MESSAGE_RESULT),
        .tool = true,
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        IN_GUEST(file_move),
    },
    { 0 },
};
/* clang-format on */
