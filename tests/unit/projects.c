#include <seccomp.h>

#include "core/attachments.h"
#include "core/sandbox/project.h"
#include "handlers/project/guest/devcontainer.h"
#include "lib/io.h"
#include "lib/jsonc.h"
#include "lib/pathname.h"
#include "lib/tree.h"
#include "proto/settings.h"
#include "store/tables/tenants.h"
#include "tests/unit/unit.h"

TEST(comments_and_trailing_commas_are_passed_over)
{
    const char *cases[][2] = {
        { "\xef\xbb\xbf// a\r\n[1, /* \" */ 2, // ]\r\n]// end", "[1,2]" },
        { "{\"a\": \"// /* ,]\", \"b\": \"\\\\\",/***/}", "{'a':'// /* ,]','b':'\\\\'}" },
        { "// a\r[1, // b\r2]\r", "[1,2]" },
        { "[,]", NULL },
        { "[1,,]", NULL },
        { "[1] /* open", NULL },
        { "[1 /*/ ]", NULL },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *value = NULL;
        struct error err;
        int status = jsonc_parse(cases[i][0], strlen(cases[i][0]), &value, &err);
        assert_int_equal(status, cases[i][1] ? 0 : -EBADMSG);
        if (cases[i][1])
            assert_json(value, cases[i][1]);
    }
}

static int plan_for(const char *file, const json_t *variables, json_t *plan, struct error *err)
{
    json_auto_t *parsed = json_of(file);
    owned_mem char *text = json_dumps(parsed, JSON_ENCODE_ANY);
    return devcontainer_plan(text, strlen(text), variables, plan, err);
}

TEST(variables_come_from_the_sandbox_alone)
{
    const char *file = "{'containerEnv': {'A': '${containerEnv:A}:b', 'N': 1, 'GONE': '',"
                       "  'EMPTY': '', 'PASSED_ON': '${localEnv:PASSED_ON}'},"
                       " 'remoteEnv': {'B': '${containerEnv:A} ${containerEnv:X:c:d}',"
                       "  'C': '${localEnv:PATH}${env:PATH}${localEnv:A:e}', 'GONE': null,"
                       "  'D': '${HOME} ${X:-${containerWorkspaceFolder}} ${'}}";
    json_auto_t *variables = json_of("{'A': 'a'}");
    json_auto_t *plan = json_object();
    struct error err;
    assert_int_equal(plan_for(file, variables, plan, &err), 0);
    assert_json(plan, "{'env': {'A': 'a:b', 'N': '1', 'EMPTY': '', 'B': 'a:b c:d', 'C': 'e',"
                      " 'D': '${HOME} ${X:-/workspace} ${'}}");
}

TEST(a_bad_devcontainer_is_explained)
{
    const char *cases[][2] = {
        { "[]", "one JSON object" },
        { "{'remoteEnv': []}", "\"remoteEnv\": must be an object" },
        { "{'containerEnv': {'A=': ''}}", "\"A=\" cannot be" },
        { "{'containerEnv': {'A': '\\u0000'}}", "without NUL" },
        { "{'postCreateCommand': {'a': [1]}}", "\"postCreateCommand\": \"a\": must be" },
        { "{'onCreateCommand': '${containerEnv:BIG}${containerEnv:BIG}'}", "more than 96 KiB" },
    };
    json_auto_t *variables = json_pack("{so}", "BIG", json_sprintf("%60000s", ""));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *plan = json_object();
        struct error err;
        assert_true(plan_for(cases[i][0], variables, plan, &err) < 0);
        assert_contains(err.text, cases[i][1]);
    }
}

TEST(a_fork_reads_the_mounts_that_a_snapshot_leaves_out)
{
    json_auto_t *offered = json_of("{'mounts': {'workspace': {'path': '/workspace'},"
                                   " 'data': {'path': '/data'}},"
                                   " 'devices': {'gpu': {'path': '/dev/gpu'}}}");
    json_auto_t *stored = json_of("{'mounts': ['data', 'gone:ro'], 'devices': ['gpu'],"
                                  " 'project': {'setUp': {'a': true}}}");
    settings.attachments = offered;
    owned_sandbox struct sandbox source = { .name = "default", .owner = OPERATOR_ID };
    source.settings = sandbox_settings_of(stored);

    json_auto_t *points = attachments_mount_points(&source, MOUNTS_ALL);
    assert_json(points, "['/workspace', '/data']");

    owned_settings struct sandbox_settings with_copies = sandbox_settings_copy(&source.settings);
    project_prepare_fork(&source, &with_copies);
    assert_json(with_copies.mounts, "['data:ro', 'gone:ro']");

    project_forgo_copies(&source);
    owned_settings struct sandbox_settings copy = sandbox_settings_copy(&source.settings);
    project_prepare_fork(&source, &copy);
    json_auto_t *written = sandbox_settings_json(&copy);
    assert_json(written, "{'mounts': ['workspace:ro', 'data:ro', 'gone:ro'],"
                         " 'project': {'setUp': {}, 'fork': true}}");
    assert_json(source.settings.project, "{'setUp': {'a': true}}");

    const struct sandbox fork = { .name = "default", .owner = OPERATOR_ID, .settings = copy };
    const struct attachments attachments = attachments_for_supervisor(&fork);
    for (size_t i = 0; i < ATTACHMENT_SLOTS; i++)
        assert_int_equal(attachments.slots[i].kind,
                         i < 2 ? ATTACH_FOLDER_READ_ONLY : ATTACH_NOTHING);
}

TEST(the_supervisor_takes_only_names)
{
    struct attachment bad[] = {
        { ATTACH_FOLDER, "../a" },
        { ATTACH_DEVICE, "" },
        { ATTACH_DEVICE + 1, "a" },
        { ATTACH_FOLDER },
    };
    memset(bad[3].name, 'a', sizeof(bad[3].name));

    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct attachments attachments = { .slots[ATTACHMENT_SLOTS - 1] = bad[i] };
        assert_int_equal(attachments_check(&attachments, &(struct error){ 0 }), -EPROTO);
    }
}

static void assert_links_refused(int dir)
{
    const struct {
        const char *path;
        int flags, error;
    } cases[] = {
        { "/", O_PATH | O_DIRECTORY, 0 }, { "folder//../folder/", O_RDONLY, 0 },
        { "folder/file", O_RDONLY, 0 },   { "folder/file/", O_RDONLY, ENOTDIR },
        { "", O_RDONLY, ENOENT },         { "none/file", O_RDONLY, ENOENT },
        { "link/file", O_RDONLY, ELOOP }, { "link", O_RDONLY, ELOOP },
        { "link", O_PATH, ELOOP },        { "link", O_PATH | O_DIRECTORY, ELOOP },
        { "link/", O_RDONLY, ELOOP },     { "/proc/self/mem", O_RDONLY, ELOOP },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        owned_fd int fd = pathname_open(dir, cases[i].path, cases[i].flags, 0);
        assert_int_equal(fd < 0 ? errno : 0, cases[i].error);
    }
}

/* The filter stays, so this test comes last. */
TEST(no_link_is_followed_with_or_without_openat2)
{
    char top[] = "/var/tmp/hutch-unit-XXXXXX";
    owned_fd int dir = open(mkdtemp(top) ?: "", O_PATH | O_CLOEXEC);
    assert_int_equal(mkdirat(dir, "folder", 0700), 0);
    assert_int_equal(mknodat(dir, "folder/file", 0600, 0), 0);
    assert_int_equal(symlinkat("folder", dir, "link"), 0);
    assert_links_refused(dir);

    scmp_filter_ctx rules = seccomp_init(SCMP_ACT_ALLOW);
    assert_int_equal(seccomp_rule_add(rules, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2), 0), 0);
    assert_int_equal(seccomp_load(rules), 0);
    seccomp_release(rules);
    assert_links_refused(dir);
    assert_int_equal(tree_remove(AT_FDCWD, top), 0);
}

int main(void)
{
    const struct CMUnitTest projects[] = {
        cmocka_unit_test(comments_and_trailing_commas_are_passed_over),
        cmocka_unit_test(variables_come_from_the_sandbox_alone),
        cmocka_unit_test(a_bad_devcontainer_is_explained),
        cmocka_unit_test(a_fork_reads_the_mounts_that_a_snapshot_leaves_out),
        cmocka_unit_test(the_supervisor_takes_only_names),
        cmocka_unit_test(no_link_is_followed_with_or_without_openat2),
    };
    return cmocka_run_group_tests(projects, NULL, NULL);
}
