#include "root/config/state_folder.h"

#include <sys/file.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/rootless.h"

/* Whether the folder has what is at `path` once it is bound at STATE_DIR. */
static bool holds(int folder, const char *path)
{
    return faccessat(folder, text_after(path, STATE_DIR "/"), F_OK, 0) == 0;
}

static int open_folder(const char *path, struct error *err)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_set(err, errno, "cannot use %s as the state folder (%m); see --state-dir",
                         path);
    return folder;
}

/* Returns the format, or 0 if the folder has no stamp. Refuses any other format or mode. */
static int read_stamp(int folder, const char *path, struct error *err)
{
    owned_buffer struct buffer text = { 0 };
    file_load(folder, "format", &text, err);
    const char *stamp = buffer_text(&text);
    const char *of_rootless = text_after(stamp, ROOTLESS_STAMP);
    long format = strtol(of_rootless ?: stamp, NULL, 10);
    if (format < 1)
        return 0;
    if (format > STATE_FORMAT)
        return error_set(err, EPROTO, "%s was written by a newer Hutch; upgrade this one", path);
    if (format < OLDEST_STATE_FORMAT)
        return error_set(err, EPROTO,
                         "%s has format %ld, which no released Hutch wrote; give an empty folder "
                         "with --state-dir",
                         path, format);
    return rootless_check_mode(of_rootless, path, err) ?: (int)format;
}

int state_check_for_up(struct planner *planner, struct error *err)
{
    const char *path = planner_given(planner, GIVEN_STATE_DIR);
    owned_fd int folder = open_folder(path, err);
    int format = folder < 0 ? folder : read_stamp(folder, path, err);
    if (format < 0)
        return format;
    if (format == 0 && holds(folder, STATE_DIR "/format"))
        return error_set(err, EPROTO,
                         "%s holds a \"format\" that is not Hutch's; give an empty folder "
                         "with --state-dir",
                         path);
    if (format < STATE_FORMAT)
        planner_add(planner, "", "%s", format ? PLAN_OLD_STAMP : PLAN_UNSTAMPED);
    return 0;
}

int state_check_for_backup(struct planner *planner, struct error *err)
{
    const char *path = planner_given(planner, GIVEN_STATE_DIR);
    owned_fd int folder = open_folder(path, err);
    int format = folder < 0 ? folder : read_stamp(folder, path, err);
    if (format == 0)
        return error_set(err, ENOENT, "%s is not a state folder of Hutch; see --state-dir", path);
    if (format > 0 && holds(folder, POSTGRES_MARK))
        return error_set(
            err, ENOTSUP,
            "the database of %s is in PostgreSQL, which a backup would lack; stop the server, run "
            "pg_dump, and copy the state and image folders, as docs/postgres.md says",
            path);
    return format;
}

int state_check_for_move(struct planner *planner, struct error *err)
{
    const char *path = planner_given(planner, GIVEN_STATE_DIR);
    owned_fd int folder = open_folder(path, err);
    if (folder < 0)
        return folder;
    if (holds(folder, POSTGRES_MARK))
        return error_set(err, EEXIST, "the database of %s is in PostgreSQL already", path);
    if (!holds(folder, DATABASE))
        return error_set(err, ENOENT, "%s holds no database of Hutch's; see --state-dir", path);
    if (flock(folder, LOCK_EX | LOCK_NB) < 0)
        return error_set(err, EBUSY, "a server or a backup is using %s; stop it first", path);
    return 0;
}
