/* The flash-sale examples of all four languages, selling from one PostgreSQL row. */
#include <stdlib.h>

#include "support/fleet.h"
#include "support/ledger.h"
#include "support/postgres.h"
#include "support/status.h"
#include "support/support.h"
#include "support/total_loss.h"

#define SKU "88231"
#define LOCK "stock:" SKU
#define PLENTY 100000
#define LAST_ITEMS 8

static const char *const languages[] = {"go", "java", "node", "python"};

#define SELLERS COUNT_OF(languages)

static int64_t number_from(const char *sql)
{
    return strtoll(postgres_query(sql), NULL, 10);
}

static void stock_the_shop(int items)
{
    postgres_start();
    postgres_query(formatted("%s%s UPDATE stock SET qty = %d;",
                             read_whole_file("scripts/fence/postgresql.sql"),
                             read_whole_file("scripts/examples/stock.sql"), items));
}

static void start_sellers(struct child **sellers, const char *servers)
{
    setenv("PICKET_SERVER", servers, 1);
    for (size_t i = 0; i < SELLERS; i++)
        sellers[i] = CHILD_START(built_path(formatted("tests/sdk/seller-%s", languages[i])), SKU);
}

static void await_sold_out(struct child **sellers, int64_t items)
{
    size_t announced = 0;

    for (size_t i = 0; i < SELLERS; i++) {
        ck_assert_int_eq(child_wait(sellers[i]), 0);
        assert_contains(child_output(sellers[i]), "sold out");
        announced += child_count(sellers[i], "sold one");
    }
    ck_assert_int_eq(number_from("SELECT qty FROM stock"), 0);
    ck_assert_int_eq(number_from("SELECT count(*) FROM orders"), items);
    ck_assert_int_eq((int64_t)announced, items);
}

static void await_sale(struct child *seller)
{
    size_t before = child_count(seller, "sold one");

    AWAIT(child_count(seller, "sold one") > before);
}

static void await_sales(struct child **sellers)
{
    for (size_t i = 0; i < SELLERS; i++)
        await_sale(sellers[i]);
}

/* The token that the seller holds the lock with, or 0. */
static int64_t token_held_by(struct wire *wire, const struct child *seller)
{
    const json_t *holder = status_entry(wire, LOCK, "holders", 0);
    const char *pid = strrchr(text_at(holder, "owner"), ':');

    if (pid == NULL || atoi(pid + 1) != child_pid(seller))
        return 0;
    return json_integer_value(json_object_get(holder, "token"));
}

/* Leaves the seller frozen if it has begun a sale and has not finished it. */
static bool freeze_in_mid_sale(struct wire *wire, struct child *seller)
{
    int64_t held = token_held_by(wire, seller);

    if (held == 0)
        return false;
    fixture_sleep(20 * MILLISECOND); /* into the payment */
    child_freeze(seller);
    if (number_from(formatted("SELECT count(*) FROM picket_fences WHERE token = %" PRId64
                              " AND token NOT IN (SELECT token FROM orders)",
                              held)) == 1)
        return true;
    child_thaw(seller);
    return false;
}

/* Its write would put back what the other has sold meanwhile. */
static void wake_after_a_sale(struct child *paused, struct child *other)
{
    size_t complaints = strlen(child_errors(paused));

    await_sale(other);
    child_thaw(paused);
    AWAIT(strlen(child_errors(paused)) > complaints);
}

/* Returns how many items it took off the shelf. */
static int64_t leave_the_last_items(struct wire *wire)
{
    token held = acquire(wire, LOCK " wait=forever");
    int64_t removed;

    postgres_query(formatted("SELECT picket_fence('" LOCK "', %" PRIu64 ")", held));
    removed = number_from("SELECT qty FROM stock") - LAST_ITEMS;
    postgres_query(formatted("UPDATE stock SET qty = qty - %" PRId64, removed));
    ask(wire, "RELEASE " LOCK " %" PRIu64, held);
    return removed;
}

START_TEST(the_stock_is_exact_through_a_killed_leader_a_total_loss_and_paused_holders)
{
    const char *yaml = "lease: {default_ttl: 4s, max_ttl: 4s}\nredis: {switchover_time: 1s}";
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start_exposed(redis->url, yaml);
    struct picketd *heir = heir_start(redis->url, yaml);
    struct child *sellers[SELLERS];

    stock_the_shop(PLENTY);
    start_sellers(sellers, formatted("%s,%s", leader->address, heir->address));
    await_sales(sellers);

    struct wire *wire = picketd_connect(heir);

    picketd_kill(leader);
    await_sales(sellers);
    for (size_t i = 0; i < SELLERS; i++) {
        AWAIT(freeze_in_mid_sale(wire, sellers[i]));
        if (i == SELLERS - 1) {
            lose_everything(heir, redis, yaml);
            wire = picketd_connect(heir);
        }
        wake_after_a_sale(sellers[i], sellers[(i + 1) % SELLERS]);
    }
    await_sales(sellers);
    await_sold_out(sellers, PLENTY - leave_the_last_items(wire));
}
END_TEST

START_TEST(the_sellers_need_only_a_balancers_address)
{
    struct fleet *fleet = fleet_start(NULL);
    struct child *sellers[SELLERS];

    stock_the_shop(PLENTY);
    start_sellers(sellers, fleet_balancer(fleet));
    await_sales(sellers);
    await_sold_out(sellers, PLENTY - leave_the_last_items(picketd_connect(fleet->daemons[0])));
    ck_assert_int_eq(picketd_stat(fleet->daemons[0], "leases"), 0);
    for (size_t i = 0; i < SELLERS; i++)
        ck_assert_str_eq(child_errors(sellers[i]), "");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("examples",
                    the_stock_is_exact_through_a_killed_leader_a_total_loss_and_paused_holders,
                    the_sellers_need_only_a_balancers_address);
}
