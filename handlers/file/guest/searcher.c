#include <limits.h>
#include <regex.h>

#include "handlers/file/guest/patterns.h"
#include "handlers/file/guest/stand_ins.h"
#include "lib/io.h"
#include "lib/text.h"

#define COLUMN_LIMIT 400
#define EXIT_TROUBLE 2

struct query {
    const regex_t *regex; /* NULL when only names are wanted */
    const char *glob;
    size_t top_size; /* of the searched folder's path and a slash */
};

/* The ignore rules of a folder. */
struct scope {
    const struct scope *outer;
    size_t path_size; /* of the folder's path and a slash */
    char *rules;      /* lines */
};

static char *load_rules(const char *folder)
{
    static const char *const names[] = { ".git/info/exclude", ".gitignore", ".ignore" };

    owned_buffer struct buffer rules = { 0 };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        owned_mem char *path = xformat("%s/%s", folder, names[i]);
        owned_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        read_to_end(fd, MIB, &rules);
        buffer_end_line(&rules);
    }
    return xstrndup(buffer_text(&rules), rules.size);
}

static bool rule_matches(char *rule, const char *path, bool is_folder)
{
    size_t size = strlen(rule);
    while (size > 0 && strchr(" \r", rule[size - 1]))
        size--;

    bool folders_only = size > 0 && rule[size - 1] == '/';
    rule[size - folders_only] = '\0';
    return (is_folder || !folders_only) && glob_matches(rule, path);
}

/* The last rule that matches decides, and an inner folder's come last. */
static bool is_ignored(const struct scope *scope, const char *path, bool is_folder)
{
    if (!scope)
        return false;

    bool ignored = is_ignored(scope->outer, path, is_folder);
    owned_mem char *rules = xstrdup(scope->rules);
    for (char *rest = rules, *rule; (rule = strsep(&rest, "\n"));) {
        bool exception = *rule == '!';
        if (*rule != '#' && rule_matches(rule + exception, path + scope->path_size, is_folder))
            ignored = !exception;
    }
    return ignored;
}

static bool looks_binary(FILE *file)
{
    char start[8 * KIB];
    ssize_t size = pread(fileno(file), start, sizeof(start), 0);
    return size > 0 && memchr(start, '\0', (size_t)size);
}

static void print_match(const char *path, size_t number, const char *line, size_t size)
{
    printf("%s%c%zu:", path, '\0', number);
    fwrite(line, 1, size > COLUMN_LIMIT ? utf8_whole_prefix(line, COLUMN_LIMIT) : size, stdout);
    puts(size > COLUMN_LIMIT ? " [... omitted end of long line]" : "");
}

/* `path` is relative to the searched folder. */
static void search_file(const struct query *query, const char *path, bool even_binary)
{
    owned_mem char *shown = xformat("./%s", path);
    if (!query->regex) {
        printf("%s%c", shown, '\0');
        return;
    }

    owned_file FILE *file = fopen(path, "re");
    if (!file || (!even_binary && looks_binary(file)))
        return;

    owned_mem char *line = NULL;
    size_t capacity = 0, number = 0;
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0;) {
        size -= line[size - 1] == '\n';
        size -= size > 0 && line[size - 1] == '\r';
        number++;

        regmatch_t whole = { .rm_eo = (regoff_t)size };
        if (regexec(query->regex, line, 1, &whole, REG_STARTEND) == 0)
            print_match(shown, number, line, (size_t)size);
    }
}

static bool is_wanted(const struct query *query, const char *path)
{
    const char *unwanted = text_after(query->glob, "!");
    if (unwanted)
        return !glob_matches(unwanted, path);
    return !*query->glob || glob_matches(query->glob, path);
}

static void search_folder(const struct query *query, const char *folder, const struct scope *outer)
{
    owned_mem char *rules = load_rules(folder);
    const struct scope scope = { outer, strlen(folder) + 1, rules };
    owned_dir DIR *dir = opendir(folder);

    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        owned_mem char *path = xformat("%s/%s", folder, entry->d_name);
        const char *relative = path + query->top_size;
        struct stat info;
        if (text_equal(entry->d_name, ".git") || lstat(path, &info) < 0 ||
            is_ignored(&scope, path, S_ISDIR(info.st_mode)))
            continue;

        if (S_ISDIR(info.st_mode))
            search_folder(query, path, &scope);
        else if (S_ISREG(info.st_mode) && is_wanted(query, relative))
            search_file(query, relative, false);
    }
}

/* Gathers the rules of the folders above `top`, from the one whose path ends at `end`. */
static void approach(const struct query *query, const char *top, const char *end,
                     const struct scope *outer)
{
    if (!*end) {
        search_folder(query, top, outer);
        return;
    }
    owned_mem char *folder = xstrndup(top, (size_t)(end - top));
    owned_mem char *rules = load_rules(folder);
    const struct scope scope = { outer, strlen(folder) + 1, rules };
    approach(query, top, strchrnul(end + 1, '/'), &scope);
}

static int compile(const char *pattern, regex_t *regex, struct error *err)
{
    owned_buffer struct buffer posix = { 0 };
    int flags;
    if (regex_translate(pattern, &posix, &flags, err) < 0)
        return error_result(err);

    char cause[200];
    int status = regcomp(regex, buffer_text(&posix), flags);
    regerror(status, regex, cause, sizeof(cause));
    return status ? error_set(err, EINVAL, "regex parse error: %s", cause) : 0;
}

int searcher_main(const char *pattern, const char *glob, const char *file)
{
    regex_t regex;
    struct error err;
    char top[PATH_MAX];
    int status = getcwd(top, sizeof(top)) ? compile(pattern, &regex, &err)
                                          : error_errno(&err, "find the folder");
    if (status < 0) {
        fputs(err.text, stderr);
        return EXIT_TROUBLE;
    }

    const struct query query = { *pattern ? &regex : NULL, glob, strlen(top) + 1 };
    if (*file)
        search_file(&query, file, true);
    else
        approach(&query, top, top, NULL);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_TROUBLE;
}
