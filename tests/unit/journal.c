#include "guest/journal/path_set.h"

#include <sys/stat.h>

#include "proto/history.h"
#include "tests/unit/unit.h"

static void assert_tops(const struct path_set *set, const char *expected)
{
    owned_mem const char **tops = path_set_tops(set);
    owned_buffer struct buffer text = { 0 };
    for (const char **top = tops; *top; top++)
        buffer_printf(&text, "<%s>", *top);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(a_tree_takes_in_what_is_beneath_it)
{
    owned_path_set struct path_set set = { 0 };
    path_set_add(&set, "a/b/c", MARK_HOST);
    path_set_add(&set, "a/bc", MARK_SANDBOX);
    path_set_add(&set, "a/b", MARK_SANDBOX | MARK_TREE);
    path_set_add(&set, "a", MARK_HOST);

    assert_tops(&set, "<a><a/b><a/bc>");
    assert_int_equal(path_set_marks(&set, "a/b/c"), MARK_HOST | MARK_SANDBOX | MARK_TREE);
    assert_int_equal(path_set_marks(&set, "a/bc"), MARK_SANDBOX);
    assert_int_equal(path_set_marks(&set, "a/other"), 0);
    path_set_add(&set, "", MARK_TREE);
    assert_tops(&set, "<>");
}

TEST(an_event_outweighs_a_suspicion)
{
    owned_path_set struct path_set set = { 0 };
    path_set_add(&set, "a", MARK_TREE | MARK_SUSPECTED);
    path_set_add(&set, "a", MARK_TREE | MARK_SUSPECTED);
    assert_true(path_set_marks(&set, "a") & MARK_SUSPECTED);
    path_set_add(&set, "a", MARK_SANDBOX);
    assert_int_equal(path_set_marks(&set, "a"), MARK_TREE | MARK_SANDBOX);
}

TEST(the_host_gets_only_what_is_wholly_its_own)
{
    owned_path_set struct path_set set = { 0 };
    path_set_add(&set, "mine", MARK_HOST);
    path_set_add(&set, "both", MARK_HOST | MARK_SANDBOX);
    path_set_add(&set, "its-tree", MARK_SANDBOX | MARK_TREE);
    path_set_add(&set, "its-tree/mine", MARK_HOST);
    path_set_add(&set, "my-tree", MARK_HOST | MARK_TREE);
    path_set_add(&set, "my-tree/its", MARK_SANDBOX);

    owned_path_set struct path_set hosts = path_set_take_hosts(&set);
    assert_tops(&hosts, "<mine>");
    assert_tops(&set, "<both><its-tree><my-tree>");
}

TEST(a_full_set_stays_small_and_loses_no_path)
{
    const int count = 100000;
    owned_path_set struct path_set set = { 0 };
    for (int i = 0; i < count; i++) {
        owned_mem char *path = xformat("%d/%d/file", i % 7, i);
        path_set_add(&set, path, i % 2 ? MARK_HOST : MARK_SANDBOX);
    }

    assert_true(json_object_size(set.marks) < (size_t)count / 2);
    for (int i = 0; i < count; i++) {
        owned_mem char *path = xformat("%d/%d/file", i % 7, i);
        assert_true(path_set_marks(&set, path) & (i % 2 ? MARK_HOST : MARK_SANDBOX));
    }
}

static int read_back(struct history_record record)
{
    owned_buffer struct buffer bytes = { 0 };
    history_record_add(&bytes, &record);
    return history_record_next(&bytes, &(size_t){ 0 }, &record, &(struct error){ 0 });
}

TEST(a_record_names_only_paths_in_the_workspace)
{
    for (const char *const *path = CHOICES("", "a", "a/b", "...", ".a/..b", "\xff\n"); *path;
         path++)
        assert_int_equal(read_back((struct history_record){ *path }), 1);
    for (const char *const *path = CHOICES("/", "/a", "a/", "a//b", ".", "..", "a/../b"); *path;
         path++)
        assert_int_equal(read_back((struct history_record){ *path }), -EPROTO);
}

TEST(a_record_has_only_files_folders_and_links)
{
    const struct history_version refused[] = {
        { S_IFIFO | 0644 },
        { 0, .size = 1 },
        { S_IFDIR | 0755, .size = 1 },
        { S_IFREG | 0644, .state = HISTORY_GENERATED },
        { S_IFREG | 0644, .state = HISTORY_UNREADABLE + 1 },
        { S_IFREG | 0644, .size = UINT64_MAX },
    };
    assert_int_equal(read_back((struct history_record){ "a", .now = { S_IFREG | 04755 } }), 1);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(read_back((struct history_record){ "a", .base = refused[i] }), -EPROTO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_takes_in_what_is_beneath_it),
        cmocka_unit_test(an_event_outweighs_a_suspicion),
        cmocka_unit_test(the_host_gets_only_what_is_wholly_its_own),
        cmocka_unit_test(a_full_set_stays_small_and_loses_no_path),
        cmocka_unit_test(a_record_names_only_paths_in_the_workspace),
        cmocka_unit_test(a_record_has_only_files_folders_and_links),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
