/*
 * hutch-jailed-backup: the jobs that write and read a backup (proto/backup.h). They are apart from
 * hutch-jailed because they need SQLite and zstd.
 */
#include "proto/backup.h"
#include "proto/images.h"
#include "root/jailed/backup/draft.h"
#include "root/jailed/backup/finish.h"
#include "root/jailed/backup/restore.h"
#include "root/jailed/backup/save.h"

static const struct jailed_job jobs[] = {
    {
        .name = "backup",
        .run = save_run,
        .size = sizeof(struct backup_job),
        .folders = { { "state", JAIL_READ },
                     { "secrets", JAIL_READ },
                     { "images", JAIL_READ },
                     { IMAGE_BUILDS, JAIL_READ },
                     { "db", JAIL_WRITE },
                     { "history", JAIL_WRITE },
                     { "locks", JAIL_WRITE },
                     { "scratch", JAIL_WRITE } },
        .user = "db",
        .powers = JAIL_ANY_FILE | JAIL_OVERLAY,
        .more_calls = "flock geteuid statfs",
    },
    {
        .name = "restore",
        .run = restore_run,
        .size = sizeof(struct backup_job),
        .folders = { { "sandboxes", JAIL_WRITE },
                     { "layers", JAIL_WRITE },
                     { "released", JAIL_WRITE },
                     { "db", JAIL_WRITE },
                     { "history", JAIL_WRITE },
                     { "secrets", JAIL_WRITE },
                     { DRAFT_DIR, JAIL_WRITE },
                     { IMAGE_BUILDS, JAIL_READ } },
        .powers = JAIL_ANY_FILE | JAIL_SET_OWNER | JAIL_OVERLAY,
        .more_calls = "geteuid statfs syncfs",
    },
    {
        .name = "finish-restore",
        .run = finish_restore_run,
        .size = sizeof(struct backup_job),
        .folders = { { "state", JAIL_READ },
                     { "images", JAIL_WRITE },
                     { IMAGE_BUILDS, JAIL_WRITE } },
        .powers = JAIL_ANY_FILE | JAIL_SET_OWNER,
        .more_calls = "geteuid syncfs",
    },
    { 0 },
};

int main(void)
{
    jail_serve(jobs);
}
