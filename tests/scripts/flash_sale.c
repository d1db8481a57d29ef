/*
 * Workers sell from one PostgreSQL row under a lock from libpicket. At random, one is stopped
 * between its read and its write, watchdog and all, until its lease has ended and the sale has
 * moved on.
 */
#include <postgresql/libpq-fe.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "picket.h"
#include "support/postgres.h"
#include "support/support.h"

#define STOCK 60
#define WORKERS 6
#define TTL_MS 200
#define PAUSE_ONE_IN 6

/* Without the check each pause puts sold stock back, so endless pauses would never sell out. */
#define PAUSES_PER_WORKER 2

struct worker {
    bool fenced;
    unsigned seed;
    int pauses_left;
    PGconn *database;
};

/* Returns the number that the last statement gives, or -1 if the token check refuses. */
static long run_checked(const struct worker *worker, token held, const char *sql)
{
    const char *check = formatted("SELECT picket_fence('stock', %" PRIu64 ");", held);
    PGresult *result =
        PQexec(worker->database, formatted("%s%s", worker->fenced ? check : "", sql));
    const char *error = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    long number = -1;

    if (PQresultStatus(result) == PGRES_TUPLES_OK)
        number = strtol(PQgetvalue(result, 0, 0), NULL, 10);
    else if (error == NULL || strcmp(error, "PK001") != 0)
        fixture_fail("%s: %s", sql, PQerrorMessage(worker->database));
    PQclear(result);
    return number;
}

/* Returns false once the item is sold out. */
static bool sell_one(struct worker *worker, token held)
{
    long qty = run_checked(worker, held, "SELECT qty FROM stock");

    if (qty <= 0)
        return qty < 0;
    if (rand_r(&worker->seed) % PAUSE_ONE_IN == 0 && worker->pauses_left-- > 0)
        raise(SIGSTOP);

    const char *sale = formatted("UPDATE stock SET qty = %ld; INSERT INTO orders VALUES (1) "
                                 "RETURNING 1",
                                 qty - 1);
    if (run_checked(worker, held, sale) < 0)
        PQclear(PQexec(worker->database, "INSERT INTO refusals VALUES (1)"));
    return true;
}

static _Noreturn void work(struct worker worker, const char *server)
{
    const struct picket_acquire_options options = {.ttl_ms = TTL_MS, .wait_ms = PICKET_FOREVER};
    struct picket *client;

    worker.database = PQconnectdb("");
    ck_assert_int_eq(picket_open(&(struct picket_options){.servers = server}, &client), PICKET_OK);
    for (bool more = true; more;) {
        struct picket_lock *lock;

        if (picket_acquire(client, "stock", &options, &lock) != PICKET_OK)
            continue; /* on a slow machine, a lease this short can end before its grant arrives */
        more = sell_one(&worker, picket_lock_token(lock));
        picket_release(lock, 0);
    }
    _exit(EXIT_SUCCESS);
}

/* Wakes each worker that stops once it has lost the lock, and a successor has had its turn. */
static void oversee(pid_t group, struct wire *wire)
{
    for (int working = WORKERS; working > 0;) {
        int status;
        pid_t worker = waitpid(-group, &status, WUNTRACED);

        ck_assert_int_gt(worker, 0);
        if (WIFSTOPPED(status)) {
            ask(wire, "RELEASE stock %" PRIu64, acquire(wire, "stock wait=forever"));
            kill(worker, SIGCONT);
        } else {
            ck_assert_int_eq(status, 0);
            working--;
        }
    }
}

static long rows_in(const char *table)
{
    return strtol(postgres_query(formatted("SELECT count(*) FROM %s", table)), NULL, 10);
}

static void hold_the_sale(bool fenced)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    postgres_start();
    postgres_query(read_whole_file("scripts/fence/postgresql.sql"));
    postgres_query(formatted("CREATE TABLE stock AS SELECT %d AS qty;"
                             "CREATE TABLE orders (qty int); CREATE TABLE refusals (qty int);",
                             STOCK));

    token doors = acquire(wire, "stock ttl=60s");
    for (unsigned seed = 1; seed <= WORKERS; seed++)
        if (fork() == 0)
            work((struct worker){fenced, seed, PAUSES_PER_WORKER, NULL}, daemon->address);
    await_waiters(wire, "stock", WORKERS);
    expect(wire, "OK", "RELEASE stock %" PRIu64, doors);
    oversee(getpgrp(), wire);
}

START_TEST(with_the_token_check_nothing_is_oversold)
{
    hold_the_sale(true);
    ck_assert_int_eq(rows_in("orders"), STOCK);
    ck_assert_int_gt(rows_in("refusals"), 0);
}
END_TEST

START_TEST(without_it_the_same_sale_oversells)
{
    hold_the_sale(false);
    ck_assert_int_gt(rows_in("orders"), STOCK);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("flash sale", with_the_token_check_nothing_is_oversold,
                    without_it_the_same_sale_oversells);
}
