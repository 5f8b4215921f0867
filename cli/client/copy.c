/*
 * `hutch cp`. A file goes as it is, and a folder as a tar.gz that a child packs or unpacks. Between
 * two sandboxes, a child downloads what this process uploads.
 */
#include <libgen.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "cli/api.h"
#include "lib/codec.h"
#include "lib/io.h"
#include "lib/merge.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/archiver.h"

#define PROGRESS_DELAY_MS 1000
#define PROGRESS_PERIOD_MS 200
#define DRAFT_SUFFIX ".hutch-XXXXXX"

struct copy {
    struct api api;
    json_t *exclude; /* borrowed, or NULL */
    int fd;          /* the local end */
    pid_t child;     /* behind `fd`, if that is a pipe */
    int64_t bytes, next_progress;
    bool quiet, progress_shown;
    bool sparse; /* `fd` is a new file, in which blocks of zeros become holes */
    mode_t mode;
};

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal)
{
    interrupted = signal;
}

/* One that is ignored, as under nohup, stays so. */
static void catch_interrupt(int number)
{
    if (signal(number, SIG_IGN) != SIG_IGN)
        sigaction(number, &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
}

static int on_progress(void *context, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                       curl_off_t up)
{
    struct copy *copy = context;
    if (clock_ms() >= copy->next_progress && isatty(STDERR_FILENO)) {
        fprintf(stderr, "\r\033[K%s", size_text((uint64_t)copy->bytes).text);
        if (down_total + up_total > 0)
            fprintf(stderr, ", %d%%", (int)(100 * (down + up) / (down_total + up_total)));
        copy->next_progress = clock_ms() + PROGRESS_PERIOD_MS;
        copy->progress_shown = true;
    }
    return interrupted;
}

/* Whether it did its work. It has said why not. */
static bool finish_child(struct copy *copy)
{
    int status = 0;
    drop_fd(&copy->fd);
    if (copy->child > 0 && waitpid(copy->child, &status, 0) > 0 && WIFEXITED(status) && status != 0)
        fputc('\n', stderr);
    copy->child = 0;
    return status == 0;
}

/* As fork(), with a pipe from `fd` to the child's descriptor `theirs`, which is 0 or 1. */
static pid_t start_child(struct copy *copy, int theirs, struct error *err)
{
    int ends[2];
    if (pipe(ends) < 0 || (copy->child = fork()) < 0)
        return error_errno(err, "start a process");
    if (copy->child == 0) {
        signal(SIGPIPE, SIG_DFL);
        close(ends[!theirs]);
        if (dup2(ends[theirs], theirs) < 0)
            _exit(EXIT_FAILURE);
        return 0;
    }
    close(ends[theirs]);
    copy->fd = ends[!theirs];
    return copy->child;
}

static int start_archiver(struct copy *copy, const char *dir, const char *action,
                          const char *parameter, struct error *err)
{
    pid_t child = start_child(copy, text_equal(action, "pack") ? STDOUT_FILENO : STDIN_FILENO, err);
    if (child != 0)
        return child;

    json_t *words = json_pack("[ss]", action, parameter);
    json_array_extend(words, copy->exclude);
    _exit(chdir(dir) < 0 ? EXIT_FAILURE : archiver_main(json_string_vector(words), LINKS_HARMLESS));
}

static size_t give_bytes(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct copy *copy = context;
    ssize_t count = read(copy->fd, bytes, size);
    if (count < 0 || (count == 0 && !finish_child(copy)))
        return CURL_READFUNC_ABORT;
    copy->bytes += count;
    return (size_t)count;
}

static bool take_bytes(struct request *request, const char *bytes, size_t size)
{
    struct copy *copy = request->context;
    int status = copy->sparse ? pwrite_sparse(copy->fd, bytes, size, copy->bytes)
                              : write_all(copy->fd, bytes, size);
    copy->bytes += (int64_t)size;
    return status == 0;
}

/* `size` is -1 where it is not known. */
static int transfer(struct copy *copy, const char *method, const char *path, off_t size,
                    struct error *err)
{
    bool uploading = text_equal(method, "PUT");
    owned_request struct request request = { .take = uploading ? NULL : take_bytes,
                                             .context = copy };
    request_init(&request, &copy->api, method, path);
    curl_easy_setopt(request.curl, CURLOPT_UPLOAD, (long)uploading);
    curl_easy_setopt(request.curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)size);
    curl_easy_setopt(request.curl, CURLOPT_READFUNCTION, give_bytes);
    curl_easy_setopt(request.curl, CURLOPT_READDATA, copy);
    curl_easy_setopt(request.curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(request.curl, CURLOPT_XFERINFODATA, copy);
    curl_easy_setopt(request.curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(request.curl, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
    if (text_equal(method, "HEAD"))
        curl_easy_setopt(request.curl, CURLOPT_NOBODY, 1L);

    copy->next_progress = copy->quiet ? INT64_MAX : clock_ms() + PROGRESS_DELAY_MS;
    int status = request_perform(&request, err);
    if (copy->progress_shown)
        fputs("\r\033[K", stderr);
    const char *mode = request_response_header(&request, "X-Hutch-Mode");
    if (mode)
        copy->mode = (mode_t)strtol(mode, NULL, 8);
    return interrupted ? error_set(err, ECANCELED, "interrupted") : status;
}

/* `exclude` may be NULL. */
static char *route_to(const char *path, bool is_folder, const json_t *exclude)
{
    struct buffer target = { 0 };
    buffer_add_text(&target, is_folder ? "/v1/archive?path=" : "/v1/files/");
    url_add_encoded(&target, path, "");
    if (is_folder)
        path_add_query(&target, "exclude", exclude);
    return target.data;
}

static bool is_remote_folder(const struct copy *copy, const char *path)
{
    json_auto_t *arguments = json_pack("{ss}", "path", path);
    json_auto_t *listing = NULL;
    struct error ignored;
    return api_call(&copy->api, "POST", "/v1/file/list", arguments, &listing, &ignored) == 0;
}

/* As with cp -r, a copy to a folder goes inside it. */
static char *final_path(const char *from, const char *to, bool to_folder)
{
    owned_mem char *copy = xstrdup(from);
    const char *name = basename(copy);
    bool inside = (to_folder || text_ends_with(to, "/")) && !text_in(name, CHOICES("..", "/", "-"));
    return inside ? xformat("%s/%s", to, name) : xstrdup(to);
}

static bool has_holes(int fd, const struct stat *info)
{
    off_t first = lseek(fd, 0, SEEK_HOLE);
    lseek(fd, 0, SEEK_SET);
    return first >= 0 && first < info->st_size;
}

static int upload(struct copy *copy, const char *from, const char *to, struct error *err)
{
    struct stat info;
    copy->fd = text_equal(from, "-") ? dup(STDIN_FILENO) : open(from, O_RDONLY | O_CLOEXEC);
    if (copy->fd < 0 || fstat(copy->fd, &info) < 0)
        return error_errno(err, "%s", from);

    owned_mem char *path = final_path(from, to, is_remote_folder(copy, to));
    owned_mem char *route = route_to(path, S_ISDIR(info.st_mode), NULL);
    if (S_ISDIR(info.st_mode)) {
        drop_fd(&copy->fd);
        if (start_archiver(copy, from, "pack", FORMAT_WITH_TOP, err) < 0)
            return error_result(err);
    }
    if (!S_ISREG(info.st_mode) || text_equal(from, "-"))
        return transfer(copy, "PUT", route, -1, err);

    owned_mem char *with_mode = xformat("%s?mode=%04o%s", route, info.st_mode & ACCESSPERMS,
                                        has_holes(copy->fd, &info) ? "&sparse=true" : "");
    /* The files of /proc and /sys have no blocks, and their sizes mean nothing. */
    return transfer(copy, "PUT", with_mode, info.st_blocks ? info.st_size : -1, err);
}

static int overwrite(const char *path, int draft)
{
    owned_fd int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    ssize_t count = fd < 0 ? -1 : 1;
    for (off_t offset = 0; count > 0;)
        count = sendfile(fd, draft, &offset, GIB);
    return (int)count;
}

/* As with cp, a file that exists keeps its mode and its other names, and a link is followed. */
static int download_file(struct copy *copy, const char *route, const char *given, struct error *err)
{
    struct stat info;
    owned_mem char *path = realpath(given, NULL) ?: xstrdup(given);
    bool exists = stat(path, &info) == 0;
    if (exists && !S_ISREG(info.st_mode)) { /* such as /dev/null */
        copy->fd = open(path, O_WRONLY | O_CLOEXEC);
        return copy->fd < 0 ? error_errno(err, "%s", path) : transfer(copy, "GET", route, -1, err);
    }

    owned_mem char *draft = xformat("%s" DRAFT_SUFFIX, path);
    copy->fd = mkostemp(draft, O_CLOEXEC);
    if (copy->fd < 0)
        return error_errno(err, "%s", path);

    copy->sparse = true;
    copy->mode = 0644;
    int status = transfer(copy, "GET", route, -1, err);
    bool has_other_names = exists && info.st_nlink > 1;
    mode_t mode = exists ? info.st_mode : copy->mode;
    if (status == 0 &&
        (ftruncate(copy->fd, copy->bytes) < 0 || fchmod(copy->fd, mode & ACCESSPERMS) < 0 ||
         (has_other_names ? overwrite(path, copy->fd) : rename(draft, path)) < 0))
        status = error_errno(err, "%s", path);
    unlink(draft);
    return status;
}

/* Only root can empty a read-only folder as it is. */
static void remove_draft(const char *draft)
{
    owned_walk struct tree_walk walk = walk_begin(AT_FDCWD, draft, WALK_TYPES_ONLY);
    while (walk_next(&walk) > 0) {
        if (walk.step == WALK_ENTER && fchmodat(walk.parent, walk.name, S_IRWXU, 0) < 0)
            walk_skip(&walk);
    }
    tree_remove(AT_FDCWD, draft);
}

/* In the target, which may be a mount point, or beside one that is yet to be. NULL on failure. */
static char *make_draft(const char *target)
{
    owned_mem char *copy = xstrdup(target);
    const char *folder = access(target, F_OK) == 0 ? target : dirname(copy);
    owned_mem char *draft = xformat("%s/" DRAFT_SUFFIX, folder);
    return make_path(folder, 0777) == 0 && mkdtemp(draft) ? take_ptr(draft) : NULL;
}

/* The sandbox made this archive, so it is unpacked apart and checked. */
static int download_folder(struct copy *copy, const char *route, const char *given,
                           struct error *err)
{
    owned_mem char *named = xstrdup(given);
    while (text_ends_with(named, "/.") && access(named, F_OK) < 0)
        named[strlen(named) - strlen("/.")] = '\0';
    owned_mem char *path = realpath(named, NULL) ?: take_ptr(named);
    owned_mem char *draft = make_draft(path);
    if (!draft)
        return error_errno(err, "%s", given);

    struct statvfs volume = { 0 };
    statvfs(draft, &volume);
    owned_mem char *room = xformat("%ju", (uintmax_t)(volume.f_bavail * volume.f_frsize));
    copy->mode = 0755;
    int status = start_archiver(copy, draft, "unpack", room, err) < 0
                     ? error_result(err)
                     : transfer(copy, "GET", route, -1, err);
    if (!finish_child(copy))
        status = error_set(err, EIO, "nothing was copied");

    if (status == 0 && chmod(draft, copy->mode & (ACCESSPERMS | S_ISVTX)) < 0)
        status = error_errno(err, "%s", given);
    if (status == 0)
        status = merge_folder(AT_FDCWD, draft, AT_FDCWD, path, LINKS_HARMLESS, false, err);
    remove_draft(draft);
    return status;
}

static int download(struct copy *copy, const char *from, const char *to, struct error *err)
{
    if (api_require_sandbox(&copy->api, err) < 0)
        return error_result(err);

    bool is_folder = is_remote_folder(copy, from);
    owned_mem char *route = route_to(from, is_folder, copy->exclude);
    if (text_equal(to, "-")) {
        copy->fd = dup(STDOUT_FILENO);
        return transfer(copy, "GET", route, -1, err);
    }

    struct stat info;
    owned_mem char *path = final_path(from, to, stat(to, &info) == 0 && S_ISDIR(info.st_mode));
    return (is_folder ? download_folder : download_file)(copy, route, path, err);
}

/* In a child. Its failure is printed as an archiver's is, for finish_child() to end the line. */
static int download_to_pipe(struct copy *copy, const char *route)
{
    struct error err;
    copy->fd = STDOUT_FILENO;
    copy->quiet = true;
    if (transfer(copy, "GET", route, -1, &err) == 0)
        return EXIT_SUCCESS;
    fputs("hutch: ", stderr);
    print_plain(stderr, err.text);
    return EXIT_FAILURE;
}

/* From the sandbox of `api` to the sandbox `target`. Nothing is stored or unpacked here. */
static int copy_between(struct copy *copy, const char *from, const char *target, const char *to,
                        struct error *err)
{
    if (api_require_sandbox(&copy->api, err) < 0)
        return error_result(err);

    bool is_folder = is_remote_folder(copy, from);
    owned_mem char *source = route_to(from, is_folder, copy->exclude);
    if (!is_folder && transfer(copy, "HEAD", source, -1, err) < 0)
        return transfer(copy, "GET", source, -1, err) ?: -EIO; /* only this one says why */

    pid_t child = start_child(copy, STDOUT_FILENO, err);
    if (child == 0)
        _exit(download_to_pipe(copy, is_folder ? xformat("%s&top=true", source) : source));
    if (child < 0)
        return error_result(err);

    copy->api.sandbox = target;
    owned_mem char *path = final_path(from, to, is_remote_folder(copy, to));
    owned_mem char *route = route_to(path, is_folder, NULL);
    owned_mem char *with_mode =
        xformat("%s?mode=%04o&sparse=true", route, copy->mode & ACCESSPERMS);
    return transfer(copy, "PUT", is_folder ? route : with_mode, -1, err);
}

/* Cuts "sandbox:path" in two, and returns the path. NULL for a local one. */
static const char *remote_path(char *operand)
{
    char *colon = operand + strcspn(operand, ":/");
    if (*colon != ':')
        return NULL;
    *colon = '\0';
    return colon[1] ? colon + 1 : ".";
}

static void copy_free(struct copy *copy)
{
    finish_child(copy);
    api_free(&copy->api);
}

static int run_cp(const struct invocation *invocation, struct error *err)
{
    char *from = invocation->operands[0], *to = invocation->operands[1];
    const char *remote_from = remote_path(from), *remote_to = remote_path(to);
    if ((!remote_from && !remote_to) || (remote_from && *from && !text_is_name(from)) ||
        (remote_to && *to && !text_is_name(to)))
        return error_set(err, EINVAL,
                         "one of the two must be SANDBOX:PATH, or :PATH for your default sandbox");

    owned_by(copy_free) struct copy copy = { .fd = -1,
                                             .exclude =
                                                 json_object_get(invocation->options, "exclude") };
    if (api_open(invocation->options, &copy.api, err) < 0)
        return error_result(err);
    const char *source = *from ? from : copy.api.sandbox, *target = *to ? to : copy.api.sandbox;
    copy.api.sandbox = remote_from ? source : target;

    signal(SIGPIPE, SIG_IGN);
    catch_interrupt(SIGINT);
    if (!remote_to) { /* so that its draft is removed */
        catch_interrupt(SIGTERM);
        catch_interrupt(SIGHUP);
    }
    int status = !remote_from ? upload(&copy, from, remote_to, err)
                 : !remote_to ? download(&copy, remote_from, to, err)
                              : copy_between(&copy, remote_from, target, remote_to, err);
    if (status < 0)
        return error_result(err);

    json_auto_t *result = json_pack("{sI}", "bytes", (json_int_t)copy.bytes);
    if (json_get_flag(invocation->options, "json"))
        print_json(result);
    return 0;
}

const struct command cp_command = {
    .name = "cp",
    .operands = "FROM TO",
    .summary = "Copy a file or folder into, out of or between sandboxes.",
    .details =
        "Either side may be SANDBOX:PATH, or :PATH for your default sandbox. As with cp -r,\n"
        "a copy to a folder goes inside it, and FOLDER/. means its contents. \"-\" is standard "
        "input\n"
        "or output, where a folder is a tar.gz. Modes, links and holes are kept. But a link\n"
        "that leads out of a folder is not made on this machine, unless it is a Python venv's.\n\n"
        "A shell pattern of --exclude matches names at any depth. With a slash it matches paths\n"
        "from the top of the folder, and a slash at its end means only folders.\n\n"
        "  hutch cp ./project shop: --exclude node_modules --exclude '*.log'\n"
        "  hutch cp shop:project/data lab:\n"
        "  hutch cp shop:project/report.pdf .",
    .options = FIELDS({ .name = "exclude",
                        .type = FIELD_WORDS,
                        .tags = OPTION_REPEATS,
                        .help = "Leave out of a folder what matches. May be repeated." },
                      JSON_OPTION, SERVER_OPTIONS),
    .least_operands = 2,
    .most_operands = 2,
    .run = run_cp,
};
