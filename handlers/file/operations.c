#include "proto/operation.h"

guest_handler file_read, file_write, file_list, file_search, file_replace, file_delete, file_move;
guest_handler file_info, file_chmod, file_check, file_download, file_upload;
guest_handler file_extract, archive_download, archive_upload;
worker_handler file_link, link_fetch, link_store;
renderer render_file, render_listing, render_matches;

/* clang-format off */
#define PATH_ARGUMENT                                                                              \
    { .name = "path", .required = true, .help = "Relative to /workspace, or under it or /tmp." }
#define ENCODINGS CHOICES("utf-8|utf8", "base64")
#define FORMATS CHOICES("tar.gz|tgz", "zip")
#define PATH_RESULT { .name = "path", .required = true, .help = "Absolute, with links resolved." }
#define FOLDER_ARGUMENT { .name = "path", .fallback = ".", .help = "The folder." }
#define MODE_ARGUMENT(always)                                                                      \
    { .name = "mode", .type = FIELD_MODE, .required = (always), .help = "Octal, such as \"0755\"." }
#define RANGE_ARGUMENTS                                                                            \
    { .name = "range", .header = "Range", .help = "One range, such as bytes=100-199." },           \
    { .name = "ifRange", .header = "If-Range", .help = "The ETag that the range is of." }
#define PART_ARGUMENT                                                                              \
    { .name = "contentRange", .header = "Content-Range",                                           \
      .help = "Write a part in place, such as bytes 100-199/1000." }
#define LINK_ARGUMENTS                                                                             \
    { .name = "token", .required = true, .most = 8 * KIB, .help = "From file_link." },             \
    { .name = "name", .required = true, .help = "Any name." }
#define WRITTEN_RESULT                                                                             \
    FIELDS(PATH_RESULT, { .name = "size", .type = FIELD_INTEGER }, MESSAGE_RESULT)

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
        .access = ACCESS_AGENT,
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
            MODE_ARGUMENT(false),
            SANDBOX_ARGUMENT),
        .result = WRITTEN_RESULT,
        .tool = true,
        .route = { "POST", "/v1/file/write" },
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        IN_GUEST(file_write),
    },
    {
        .name = "file_list",
        .title = "List a folder",
        .help = "List a folder with sizes, or the tree beneath it.",
        .arguments = FIELDS(
            FOLDER_ARGUMENT,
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
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        .effect = EFFECT_NONE,
        .idempotent = true,
        .polled = true,
        IN_GUEST(file_list),
        RENDERED_BY(render_listing),
    },
    {
        .name = "file_search",
        .title = "Search files",
        .help = "Find lines that match a regular expression, or with filePattern alone find files "
                "by name. Honours .gitignore.",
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
        .access = ACCESS_AGENT,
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
        .access = ACCESS_AGENT,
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
        .access = ACCESS_AGENT,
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
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        IN_GUEST(file_move),
    },
    {
        .name = "file_info",
        .title = "Describe a file",
        .help = "Say what kind of file this is, with its size, mode, SHA-256 and first strings.",
        .arguments = FIELDS(PATH_ARGUMENT, SANDBOX_ARGUMENT),
        .result = FIELDS(
            PATH_RESULT,
            { .name = "type", .required = true, .help = "As file(1) describes it." },
            { .name = "mimeType" },
            { .name = "isDir", .type = FIELD_FLAG },
            { .name = "size", .type = FIELD_INTEGER },
            { .name = "mode", .type = FIELD_MODE },
            { .name = "modTime" },
            { .name = "sha256" },
            { .name = "strings", .type = FIELD_WORDS, .help = "The first 100 printable runs." },
            MESSAGE_RESULT),
        .tool = true,
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        .effect = EFFECT_NONE,
        .idempotent = true,
        IN_GUEST(file_info),
    },
    {
        .name = "file_link",
        .title = "Link to a file",
        .help = "Get a URL with which a person can download a file or folder of any size, or "
                "upload a file.",
        .arguments = FIELDS(
            PATH_ARGUMENT,
            { .name = "direction", .choices = CHOICES("download", "upload"),
              .fallback = "download", .help = "Which way the file goes." },
            { .name = "ttl", .type = FIELD_INTEGER, .fallback = "3600", .least = 1,
              .most = 7 * 24 * 3600, .help = "Seconds for which it works." },
            SANDBOX_ARGUMENT),
        .result = FIELDS({ .name = "url", .required = true }, { .name = "expiresAt" },
                         MESSAGE_RESULT),
        .tool = true,
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        .effect = EFFECT_ADDITIVE,
        .open_world = true,
        IN_WORKER(file_link),
    },
    {
        .name = "file_chmod",
        .title = "Change a mode",
        .help = "Set the mode of a file or folder.",
        .arguments = FIELDS(PATH_ARGUMENT, MODE_ARGUMENT(true), SANDBOX_ARGUMENT),
        .result = FIELDS(PATH_RESULT, { .name = "mode", .type = FIELD_MODE }, MESSAGE_RESULT),
        .follows = "file_write",
        .route = { "POST", "/v1/file/chmod" },
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        IN_GUEST(file_chmod),
    },
    {
        .name = "file_extract",
        .title = "Extract an archive",
        .help = "Unpack a tar or zip archive that is in the sandbox, merging it into a folder.",
        .arguments = FIELDS(
            PATH_ARGUMENT,
            { .name = "to", .help = "The folder. Default: the one that holds the archive." },
            { .name = "timeout", .type = FIELD_NUMBER, .fallback = "600", .least = 0.01,
              .most = 3000, .help = "Seconds until it is given up." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(PATH_RESULT, MESSAGE_RESULT),
        .follows = "file_write",
        .route = { "POST", "/v1/file/extract" },
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        IN_GUEST(file_extract),
    },
    {
        .name = "file_download",
        .title = "Download a file",
        .help = "A file's raw bytes, or one range of them.",
        .arguments = FIELDS(PATH_ARGUMENT, RANGE_ARGUMENTS, SANDBOX_ARGUMENT),
        .follows = "file_read",
        .route = { "GET", "/v1/files/{path...}" },
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        .flow = FLOW_DOWNLOAD,
        .effect = EFFECT_NONE,
        IN_GUEST(file_download),
    },
    {
        .name = "file_upload",
        .title = "Upload a file",
        .help = "Replace a file with the body once all of it has come, making its folders.",
        .arguments = FIELDS(
            PATH_ARGUMENT, MODE_ARGUMENT(false), PART_ARGUMENT,
            { .name = "sparse", .type = FIELD_FLAG,
              .help = "Store blocks of zeros as holes. Not for a part." },
            SANDBOX_ARGUMENT),
        .result = WRITTEN_RESULT,
        .follows = "file_write",
        .route = { "PUT", "/v1/files/{path...}" },
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        .flow = FLOW_UPLOAD,
        IN_GUEST(file_upload),
    },
    {
        .name = "archive_download",
        .title = "Download a folder",
        .help = "A folder's contents as an archive.",
        .arguments = FIELDS(
            FOLDER_ARGUMENT,
            { .name = "format", .choices = FORMATS, .fallback = "tar.gz", .help = "Its format." },
            { .name = "exclude", .type = FIELD_WORDS,
              .help = "Shell patterns to leave out: of names, or with a slash of paths in it." },
            { .name = "top", .type = FIELD_FLAG,
              .help = "Give a tar.gz the entry \".\", with the folder's own mode." },
            SANDBOX_ARGUMENT),
        .follows = "file_read",
        .route = { "GET", "/v1/archive" },
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        .flow = FLOW_DOWNLOAD,
        .effect = EFFECT_NONE,
        IN_GUEST(archive_download),
    },
    {
        .name = "archive_upload",
        .title = "Upload a folder",
        .help = "Merge the body, a tar or zip archive, into a folder.",
        .arguments = FIELDS(
            FOLDER_ARGUMENT,
            { .name = "format", .choices = FORMATS, .help = "Not needed: the bytes tell." },
            { .name = "keepModes", .type = FIELD_FLAG, .help = "A file that is replaced keeps its mode." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(PATH_RESULT, MESSAGE_RESULT),
        .follows = "file_write",
        .route = { "PUT", "/v1/archive" },
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        .flow = FLOW_UPLOAD,
        IN_GUEST(archive_upload),
    },
    {
        .name = "link_fetch",
        .title = "Open a link",
        .help = "The file behind a download link, or a page for an upload link.",
        .arguments = FIELDS(LINK_ARGUMENTS, RANGE_ARGUMENTS),
        .follows = "file_link",
        .route = { "GET", "/v1/links/{token}/{name}" },
        .access = ACCESS_PUBLIC,
        .flow = FLOW_DOWNLOAD,
        .effect = EFFECT_NONE,
        IN_WORKER(link_fetch),
    },
    {
        .name = "link_store",
        .title = "Upload through a link",
        .help = "Store the body as the file that an upload link names.",
        .arguments = FIELDS(LINK_ARGUMENTS, PART_ARGUMENT),
        .result = WRITTEN_RESULT,
        .follows = "file_link",
        .route = { "PUT", "/v1/links/{token}/{name}" },
        .access = ACCESS_PUBLIC,
        .flow = FLOW_UPLOAD,
        IN_WORKER(link_store),
    },
    {
        .name = "guest_check_file",
        .result = FIELDS(PATH_RESULT, { .name = "isDir", .type = FIELD_FLAG }),
        IN_GUEST(file_check),
    },
    { 0 },
};
/* clang-format on */
