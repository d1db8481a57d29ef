/* A client across fork(). */
#include <sys/wait.h>
#include <unistd.h>

#include "library.h"

#define CHILDREN 12

static int exit_status(pid_t pid)
{
    int status;

    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    ck_assert(WIFEXITED(status));
    return WEXITSTATUS(status);
}

START_TEST(forked_clients_get_one_holder)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    pid_t children[CHILDREN];
    struct picket_lock *lock;
    int holders = 0;

    assert_ok(picket_release(take(client, "warm-up", NULL), 0));
    for (size_t i = 0; i < CHILDREN; i++)
        if ((children[i] = fork()) == 0)
            _exit((int)picket_acquire(client, "a", OPTIONS(.ttl_ms = 60000), &lock));
    for (size_t i = 0; i < CHILDREN; i++) {
        int status = exit_status(children[i]);

        ck_assert(status == PICKET_OK || status == PICKET_BUSY);
        holders += status == PICKET_OK;
    }
    ck_assert_int_eq(holders, 1);
}
END_TEST

static bool child_sees_no_lock(struct picket *client, struct picket_lock *lock)
{
    struct picket_lock *again;
    bool sees_none = !picket_held(lock) && strcmp(picket_loss_reason(lock), "forked") == 0 &&
                     picket_acquire(client, "a", NULL, &again) == PICKET_BUSY &&
                     picket_renew(lock, 0, 0) == PICKET_LOST &&
                     picket_release(lock, 0) == PICKET_LOST;

    picket_close(client);
    return sees_none;
}

START_TEST(a_forked_child_leaves_its_parents_locks_alone)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    struct picket_lock *released_by_child = take(client, "a", NULL);
    struct picket_lock *closed_by_child = take(client, "b", NULL);
    pid_t child = fork();

    if (child == 0)
        _exit(child_sees_no_lock(client, released_by_child) ? 0 : 1);
    ck_assert_int_eq(exit_status(child), 0);
    assert_ok(picket_release(released_by_child, 0));
    assert_ok(picket_release(closed_by_child, 0));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("forks", forked_clients_get_one_holder,
                    a_forked_child_leaves_its_parents_locks_alone);
}
