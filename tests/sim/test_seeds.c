/* A few seeds under the sanitizers. `make sim` runs many more, optimised. */
#include "tests/sim/seeds/draw.h"
#include "tests/sim/seeds/seed.h"

#include <stdlib.h>

static void the_first_seeds_break_nothing(void **state)
{
    int64_t stops = 0;
    for (unsigned seed = 1; seed <= 200; seed++) {
        struct seed_result result = seed_run(seed, NULL);
        if (result.failed)
            fail_msg("seed %u: %s", seed, result.detail);
        stops += result.stops;
    }
    assert_true(stops > 50);
}

/* Faults that take a rare story. They hold for this draw, and `make sim` finds them for any. */
static void the_seeds_that_have_shown_a_fault_break_nothing(void **state)
{
    static const struct {
        unsigned seed, extras;
    } later[] = {{520, DRAINS},
                 {31022, OTHER_OWNERS | LATE_LABELS | UNKNOWN_RULES},
                 {223, DRAINS | LATE_LABELS},
                 {9028, UNKNOWN_RULES},
                 {10932, UNKNOWN_RULES}};
    static const unsigned seeds[] = {284,   10818, 14208,  20778,  21158,  27371,  40986,
                                     50035, 64138, 112647, 115790, 123511, 187599, 196710};
    for (size_t i = 0; i < COUNT(seeds); i++)
        assert_false(seed_run_with(seeds[i], 0, NULL).failed);
    for (size_t i = 0; i < COUNT(later); i++)
        assert_false(seed_run_with(later[i].seed, later[i].extras, NULL).failed);
    static const unsigned as_drawn[] = {168631, 287518, 383595, 476301};
    for (size_t i = 0; i < COUNT(as_drawn); i++)
        assert_false(seed_run(as_drawn[i], NULL).failed);
}

static char *story_of(unsigned seed)
{
    char *story = NULL;
    size_t length = 0;
    FILE *out = must(open_memstream(&story, &length));
    seed_run(seed, out);
    fclose(out);
    return story;
}

static void a_seed_is_replayed_by_its_number(void **state)
{
    for (unsigned seed = 1; seed <= 10; seed++) {
        char *first = story_of(seed);
        char *second = story_of(seed);
        assert_string_equal(first, second);
        free(first);
        free(second);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_seeds_break_nothing),
        cmocka_unit_test(the_seeds_that_have_shown_a_fault_break_nothing),
        cmocka_unit_test(a_seed_is_replayed_by_its_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
