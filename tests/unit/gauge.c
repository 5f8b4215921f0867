/* What the disk meter lets a sandbox hold. */
#include "root/supervisor/confined/meter/gauge.h"

#include "tests/unit/unit.h"

#define LARGE (1000 * MIB)

static struct reading at_ease(uint64_t used)
{
    return (struct reading){ .used = used, .limit = 10 * GIB, .grace = GRACE };
}

static struct reading in_shortage(uint64_t used)
{
    struct reading reading = at_ease(used);
    reading.shortage = true;
    return reading;
}

TEST(a_sandbox_is_told_before_it_is_killed)
{
    struct gauge gauge = { 0 };
    assert_int_equal(gauge_update(&gauge, at_ease(10 * GIB)), STATUS_FITS);
    assert_int_equal(gauge_update(&gauge, at_ease(11 * GIB)), STATUS_OVER);
    assert_int_equal(gauge_update(&gauge, at_ease(11 * GIB + TOLERANCE)), STATUS_OVER);
    assert_int_equal(gauge_update(&gauge, at_ease(12 * GIB)), STATUS_STILL_GROWS);

    struct reading remains = at_ease(13 * GIB);
    remains.after_kill = true;
    assert_int_equal(gauge_update(&gauge, remains), STATUS_OVER);
    assert_int_equal(gauge_update(&gauge, at_ease(GIB)), STATUS_FITS);
}

TEST(a_small_sandbox_fits_whatever_it_has_done)
{
    struct gauge gauge = { 0 };
    for (int round = 0; round < 10000; round++) {
        struct reading reading = at_ease(pick(GRACE + 1));
        reading.shortage = pick(4);
        reading.holds_most = pick(2);
        reading.burst = (struct burst){ pick(GIB), pick(GIB) };
        reading.by_workload = pick(GIB);
        assert_int_equal(gauge_update(&gauge, reading), STATUS_FITS);
    }
}

TEST(the_largest_holder_has_least_grace)
{
    for (int holds_most = 0; holds_most <= 1; holds_most++) {
        struct gauge gauge = { 0 };
        struct reading reading = in_shortage(LARGE);
        reading.holds_most = holds_most;
        assert_int_equal(gauge_update(&gauge, reading), STATUS_FITS);
        assert_int_equal(gauge_room(&gauge), holds_most ? TOLERANCE : GRACE);
    }
}

TEST(a_burst_uses_up_the_grace_unless_it_only_rewrites)
{
    for (uint64_t gain = 0; gain <= 2 * GRACE; gain += 2 * GRACE) {
        struct gauge gauge = { 0 };
        struct reading reading = in_shortage(LARGE + gain);
        reading.burst.written = 2 * GRACE;
        gauge_update(&gauge, at_ease(LARGE));
        assert_int_equal(gauge_update(&gauge, reading), gain ? STATUS_OVER : STATUS_FITS);
    }
}

TEST(an_earlier_deletion_does_not_hide_a_burst)
{
    struct gauge gauge = { 0 };
    struct reading reading = in_shortage(LARGE);
    reading.burst = (struct burst){ 2 * GRACE, 2 * GRACE };
    gauge_update(&gauge, at_ease(2 * LARGE));
    assert_int_equal(gauge_update(&gauge, reading), STATUS_OVER);
}

TEST(an_out_of_grace_owner_has_no_grace)
{
    struct reading reading = in_shortage(MIB);
    reading.out_of_grace = true;
    assert_int_equal(gauge_update(&(struct gauge){ 0 }, reading), STATUS_OVER);
}

TEST(the_guests_writes_excuse_neither_the_workloads_nor_any_amount)
{
    const struct gauge told = { .used = 11 * GIB, .tolerated = 11 * GIB + MIB, .measured = true };
    struct reading reading = at_ease(11 * GIB + 10 * MIB);
    reading.by_guest = GIB;

    struct gauge gauge = told;
    assert_int_equal(gauge_update(&gauge, reading), STATUS_OVER);
    reading.used += GIB;
    assert_int_equal(gauge_update(&gauge, reading), STATUS_STILL_GROWS);

    gauge = told;
    reading.used -= GIB;
    reading.by_workload = 10 * MIB;
    assert_int_equal(gauge_update(&gauge, reading), STATUS_STILL_GROWS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sandbox_is_told_before_it_is_killed),
        cmocka_unit_test(a_small_sandbox_fits_whatever_it_has_done),
        cmocka_unit_test(the_largest_holder_has_least_grace),
        cmocka_unit_test(a_burst_uses_up_the_grace_unless_it_only_rewrites),
        cmocka_unit_test(an_earlier_deletion_does_not_hide_a_burst),
        cmocka_unit_test(an_out_of_grace_owner_has_no_grace),
        cmocka_unit_test(the_guests_writes_excuse_neither_the_workloads_nor_any_amount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
