/* What a guest or a backup could put in a history's store must not keep a thread for ever. */
#include "lib/clock.h"
#include "store/history/store.h"
#include "tests/unit/unit.h"

#define SANDBOX "sb_0000000000000001"
#define TEMPLATE "/tmp/hutch-history-XXXXXX"

static char folder[sizeof(TEMPLATE)];
static struct error err;

static struct history *new_store(void)
{
    struct history *history = NULL;
    memcpy(folder, TEMPLATE, sizeof(folder));
    assert_non_null(mkdtemp(folder));
    store_use_folder(folder);
    assert_int_equal(store_open(SANDBOX, true, &history, &err), 0);
    return history;
}

static void clear_away(struct history *history)
{
    store_close(history);
    history_remove(SANDBOX);
    assert_int_equal(rmdir(folder), 0);
}

static int run_short_queries(struct history *history)
{
    for (int i = 0; i < 20000; i++)
        store_run(history, "SELECT 1 FROM files WHERE path = ?1", "t", "a");
    return store_check(history, &err);
}

TEST(a_deadline_ends_many_short_queries)
{
    struct history *history = new_store();
    history_set_deadline(history, clock_ms() - 1);
    history_set_deadline(history, NO_DEADLINE);
    assert_int_equal(run_short_queries(history), 0);

    history_set_deadline(history, clock_ms() - 1);
    assert_int_equal(run_short_queries(history), -ETIMEDOUT);
    clear_away(history);
}

TEST(a_planted_trigger_does_not_run)
{
    struct history *history = new_store();
    store_run(history, "CREATE TRIGGER t AFTER UPDATE ON state BEGIN DELETE FROM state; END", "");
    store_commit(history);
    store_close(history);

    assert_int_equal(store_open(SANDBOX, false, &history, &err), 0);
    assert_int_equal(store_run(history, "SELECT count(*) FROM sqlite_schema WHERE name = 't'", ""),
                     1);
    store_run(history, "UPDATE state SET started = 1", "");
    assert_int_equal(store_run(history, "SELECT count(*) FROM state", ""), 1);
    clear_away(history);
}

TEST(a_view_in_place_of_a_table_counts_as_damage)
{
    struct history *history = new_store();
    store_run(history, "DROP TABLE state", "");
    store_run(history, "CREATE VIEW state AS SELECT 1", "");
    store_commit(history);
    store_close(history);

    assert_int_equal(store_open(SANDBOX, false, &history, &err), -EUCLEAN);
    clear_away(history);
}

int main(void)
{
    const struct CMUnitTest history_store[] = {
        cmocka_unit_test(a_deadline_ends_many_short_queries),
        cmocka_unit_test(a_planted_trigger_does_not_run),
        cmocka_unit_test(a_view_in_place_of_a_table_counts_as_damage),
    };
    return cmocka_run_group_tests(history_store, NULL, NULL);
}
