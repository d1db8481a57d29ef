#include "support/support.h"

START_TEST(each_accident_breaks_the_plain_lock_and_not_picket)
{
    const char *timelines = child_must_run(&(struct child_options){
        .argv = ARGS("scripts/demo"),
        .env = ARGS(formatted("BUILD=%s", built_path("")),
                    formatted("TMPDIR=%s", scratch_directory("demo"))),
    });

    ck_assert_msg(
        reply_matches(timelines,
                      "*1. *| *A is refused*=> 2 sold of 1*| => 1 sold of 1"
                      "*2. *| *B has to wait*=> 2 sold of 1*| => 1 sold of 1"
                      "*3. *| *told LOST*=> two holders*| => one holder"
                      "*4. *too, token 1 *told BUSY"
                      "*=> two holders*| => one holder"
                      "*5. *still waits*order:1 -> stock:1 -> order:1*=> 1 of 2 finished"),
        "%s", timelines);
    assert_contains(timelines, "=> 0 of 2 finished");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("demo", each_accident_breaks_the_plain_lock_and_not_picket);
}
