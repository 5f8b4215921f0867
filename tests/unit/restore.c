/* The second job of a restore, on what a first job that was taken over might leave. */
#include "lib/io.h"
#include "lib/tree.h"
#include "root/jailed/backup/finish.h"
#include "tests/unit/unit.h"

#define SANDBOX "state/sandboxes/sb_0123456789abcdef"
#define DRAFT "images/builds/.draft"
#define NEW_BUILD DRAFT "/builds/new"

/* What an honest first job leaves: a build that shares a file with an installed one. */
static const char sound[] =
    "umask 077 && mkdir -p " SANDBOX "/upper " SANDBOX "/work state/layers state/secrets " NEW_BUILD
    "/rootfs/bin images/builds/old/rootfs && ln -s new " SANDBOX "/image && "
    "ln -s /etc " SANDBOX "/upper/door && "
    "touch bait state/format state/secrets/key images/builds/old/rootfs/sh && "
    "touch -d @1000 " NEW_BUILD "/rootfs/bin && "
    "printf 'tiny\\0new\\0' >" DRAFT "/names && "
    "printf 'builds/new/rootfs/bin/sh\\0builds/old/rootfs/sh\\0' >" DRAFT "/links";

static char top[sizeof("/tmp/hutch-restore-XXXXXX")];

static int finish_after(const char *damage)
{
    memcpy(top, "/tmp/hutch-restore-XXXXXX", sizeof(top));
    assert_true(mkdtemp(top) && chdir(top) == 0);
    assert_int_equal(system(sound), 0);  // NOLINT(cert-env33-c)
    assert_int_equal(system(damage), 0); // NOLINT(cert-env33-c)

    owned_fd int state = open("state", O_RDONLY | O_CLOEXEC);
    owned_fd int images = open("images", O_RDONLY | O_CLOEXEC);
    owned_fd int builds = open("images/builds", O_RDONLY | O_CLOEXEC);
    struct error err;
    return restore_finish(&(struct restored){ state, images, builds, ".draft" }, &err);
}

static void clear_away(void)
{
    assert_int_equal(chdir("/") ?: tree_remove(AT_FDCWD, top), 0);
}

TEST(a_sound_restore_is_published_with_its_names_and_shared_files)
{
    struct stat file, folder;
    assert_int_equal(finish_after("true"), 0);
    assert_int_equal(stat("images/tiny/rootfs/bin/sh", &file), 0);
    assert_int_equal(stat("images/tiny/rootfs/bin", &folder), 0);
    assert_int_equal(file.st_nlink, 2);
    assert_int_equal(folder.st_mtime, 1000);
    clear_away();
}

TEST(nothing_that_root_would_follow_gets_through)
{
    static const char *const damages[] = {
        "ln -sfn ../../.. " SANDBOX "/image",
        "ln -s ../../.. " SANDBOX "/base",
        "rm -r " SANDBOX "/upper && ln -s / " SANDBOX "/upper",
        "rmdir " SANDBOX "/work && ln -s / " SANDBOX "/work",
        "ln -s / " SANDBOX "/work/work",
        "rm -r " SANDBOX " && ln -s / " SANDBOX,
        "ln -s / state/layers/sn_0123456789abcdef",
        "mkdir state/layers/other",
        "ln -s ../../bait state/secrets/other",
        "mkfifo state/secrets/other",
        "ln state/secrets/key " SANDBOX "/upper/key",
        "chmod 755 state/sandboxes",
        "rm -r " NEW_BUILD "/rootfs && ln -s / " NEW_BUILD "/rootfs",
        "rm -r " NEW_BUILD " && ln -s / " NEW_BUILD,
        "rm -r " DRAFT "/builds && ln -s .. " DRAFT "/builds",
        "ln -s ../../../bait " DRAFT "/ca.crt",
        "ln -sf ../../../bait " DRAFT "/names",
        "printf 'tiny\\0../..\\0' >" DRAFT "/names",
        "printf '.states\\0new\\0' >" DRAFT "/names",
        "printf 'builds/new/rootfs/a\\0builds/old/rootfs/../../../../bait\\0' >" DRAFT "/links",
        "printf 'builds/new/rootfs/../../../../a\\0builds/old/rootfs/sh\\0' >" DRAFT "/links",
        "printf 'builds/new/format\\0builds/old/rootfs/sh\\0' >" DRAFT "/links",
        "rmdir " NEW_BUILD "/rootfs/bin && ln -s ../../../../../.. " NEW_BUILD "/rootfs/bin",
    };
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        if (finish_after(damages[i]) != -EINVAL)
            fail_msg("it was not refused after: %s", damages[i]);
        assert_int_equal(access("images/builds/new", F_OK), -1);
        assert_int_equal(faccessat(AT_FDCWD, "images/tiny", F_OK, AT_SYMLINK_NOFOLLOW), -1);
        clear_away();
    }
}

int main(void)
{
    const struct CMUnitTest restore[] = {
        cmocka_unit_test(a_sound_restore_is_published_with_its_names_and_shared_files),
        cmocka_unit_test(nothing_that_root_would_follow_gets_through),
    };
    return cmocka_run_group_tests(restore, NULL, NULL);
}
