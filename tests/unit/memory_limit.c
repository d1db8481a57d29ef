#include "daemon/memory_limit.h"

#include <stdint.h>
#include <sys/resource.h>

#include "os/files.h"
#include "support/support.h"

#define MEBIBYTE ((size_t)1 << 20)

static void set_limit(const char *group, const char *file, const char *value)
{
    const char *directory = formatted("%s%s", scratch_path("cgroup"), group);

    ck_assert(directory_make(directory));
    write_whole_file(formatted("%s/%s", directory, file), formatted("%s\n", value));
}

static size_t limit_for(const char *membership)
{
    return memory_limit_of_cgroups(scratch_file("membership", membership), scratch_path("cgroup"));
}

START_TEST(version_2_takes_the_least_of_a_group_and_its_parents)
{
    const char *membership = "0::/system.slice/picketd.service\n";

    set_limit("/system.slice/picketd.service", "memory.max", "max");
    set_limit("/user.slice", "memory.max", "1000");
    ck_assert_uint_eq(limit_for(membership), SIZE_MAX);
    set_limit("/system.slice/picketd.service", "memory.max", "9000");
    ck_assert_uint_eq(limit_for(membership), 9000);
    set_limit("/system.slice", "memory.max", "8000");
    ck_assert_uint_eq(limit_for(membership), 8000);
    set_limit("/system.slice/picketd.service", "memory.high", "7000");
    ck_assert_uint_eq(limit_for(membership), 7000);
}
END_TEST

START_TEST(version_1_reads_the_memory_controller)
{
    set_limit("/memory", "memory.limit_in_bytes", "9223372036854771712");
    set_limit("/memory/a:b", "memory.limit_in_bytes", "5000");
    set_limit("/memory/other", "memory.limit_in_bytes", "1000");
    ck_assert_uint_eq(limit_for("5:pids:/other\n4:cpu,memory:/a:b\n1:name=systemd:/other\n0::/\n"),
                      5000);
}
END_TEST

START_TEST(a_container_finds_its_group_at_the_root)
{
    set_limit("", "memory.max", "4000");
    set_limit("/memory", "memory.limit_in_bytes", "3000");
    ck_assert_uint_eq(limit_for("0::/\n"), 4000);
    ck_assert_uint_eq(limit_for("4:memory:/docker/0123abcd\n"), 3000);
    ck_assert_uint_eq(memory_limit_of_cgroups(scratch_path("none"), scratch_path("cgroup")),
                      SIZE_MAX);
}
END_TEST

START_TEST(the_default_follows_an_rlimit_and_a_setting_overrides_it)
{
    size_t unlimited = memory_limit_choose(0);

    ck_assert_uint_gt(unlimited, 64 * MEBIBYTE);
    ck_assert_uint_lt(unlimited, SIZE_MAX);
    ck_assert_uint_eq(memory_limit_choose(40 * MEBIBYTE), 40 * MEBIBYTE);
#ifndef __SANITIZE_ADDRESS__
    ck_assert_int_eq(setrlimit(RLIMIT_DATA, &(struct rlimit){148 * MEBIBYTE, 148 * MEBIBYTE}), 0);
    ck_assert_uint_eq(memory_limit_choose(0), 100 * MEBIBYTE);
#endif
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("memory_limit", version_2_takes_the_least_of_a_group_and_its_parents,
                    version_1_reads_the_memory_controller, a_container_finds_its_group_at_the_root,
                    the_default_follows_an_rlimit_and_a_setting_overrides_it);
}
