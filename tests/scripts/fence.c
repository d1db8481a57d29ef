/* The checks in scripts/fence, each against its real store, through that store's own shell. */
#include "support/postgres.h"
#include "support/support.h"

/* The highest tokens there are, and neighbours: any rounding makes them equal. */
#define EARLIER "9007199254740989"
#define LATER "9007199254740990"
#define LATEST "9007199254740991"

#define STOCK_TABLE "CREATE TABLE stock (qty integer); INSERT INTO stock VALUES (10);\n"

struct store {
    void (*start)(void);
    struct outcome (*read)(const char *resource, const char *token);
    struct outcome (*write)(const char *resource, const char *token, int qty);

    /* For SQL. */
    const char *script;
    const char *call;    /* what precedes the two arguments of the check */
    const char *command; /* what precedes a shell command */
};

static const struct store *store;
static const char *shell[8];
static struct test_redis *redis;

static void use_shell(const char *const *argv)
{
    for (size_t i = 0; argv[i] != NULL; i++)
        shell[i] = argv[i];
}

static struct outcome run_sql(const char *sql)
{
    return child_run(&(struct child_options){.argv = shell, .input = sql});
}

static const char *check_sql(const char *resource, const char *offered)
{
    return formatted("%s('%s', %s);\n", store->call, resource, offered);
}

static struct outcome read_sql(const char *resource, const char *offered)
{
    return run_sql(formatted("%sSELECT qty FROM stock;\n", check_sql(resource, offered)));
}

static struct outcome write_sql(const char *resource, const char *offered, int qty)
{
    return run_sql(formatted("BEGIN;\n%sUPDATE stock SET qty = %d;\nCOMMIT;\n",
                             check_sql(resource, offered), qty));
}

static void start_postgresql(void)
{
    postgres_start();
    use_shell(ARGS(PSQL));
}

static void start_mariadb(void)
{
    const char *data = formatted("--datadir=%s", scratch_directory("mariadb"));
    const char *temporary = formatted("--tmpdir=%s", scratch_directory("tmp"));
    const char *socket = formatted("--socket=%s", scratch_path("mariadb.sock"));
    const char *small_log = "--innodb-log-file-size=4M";

    MUST_RUN("mariadb-install-db", "--no-defaults", "--auth-root-authentication-method=normal",
             "--skip-name-resolve", data, temporary, small_log);
    child_await(CHILD_START("/usr/sbin/mariadbd", "--no-defaults", "--skip-networking",
                            "--user=root", data, temporary, socket, small_log),
                "ready for connections");
    use_shell(ARGS("mariadb", "--no-defaults", "--user=root", socket, "-BN", "test"));
}

static void start_sqlite(void)
{
    use_shell(ARGS("sqlite3", "-bail", "-cmd", ".timeout 30000", scratch_path("shop.db")));
}

static void start_redis(void)
{
    redis = test_redis_start(NULL);
    test_redis_call(redis, "SET qty 10");
}

static struct outcome run_lua(const char *resource, const char *offered, const char *command,
                              const char *argument)
{
    return RUN("redis-cli", "-e", "-u", redis->url, "EVAL", read_whole_file(store->script), "2",
               resource, "qty", offered, command, argument);
}

static struct outcome read_redis(const char *resource, const char *offered)
{
    return run_lua(resource, offered, "GET", NULL);
}

static struct outcome write_redis(const char *resource, const char *offered, int qty)
{
    return run_lua(resource, offered, "SET", formatted("%d", qty));
}

static const struct store stores[] = {
    {start_postgresql, read_sql, write_sql, "scripts/fence/postgresql.sql", "SELECT picket_fence",
     "\\!"},
    {start_mariadb, read_sql, write_sql, "scripts/fence/mysql.sql", "CALL picket_fence", "\\!"},
    {start_sqlite, read_sql, write_sql, "scripts/fence/sqlite.sql",
     "INSERT INTO picket_fence VALUES ", ".shell"},
    {start_redis, read_redis, write_redis, "scripts/fence/redis.lua", NULL, NULL},
};

static const char *passes(struct outcome outcome)
{
    ck_assert_msg(outcome.status == 0, "%s%s", outcome.errors, outcome.output);
    return outcome.output + strspn(outcome.output, "\n");
}

static void is_refused(struct outcome outcome, const char *why)
{
    ck_assert_int_ne(outcome.status, 0);
    assert_contains(outcome.errors, why);
}

static void a_holder_writes_twice(void)
{
    ck_assert_str_eq(passes(store->read("stock", EARLIER)), "10\n");
    passes(store->write("stock", EARLIER, 9));
    passes(store->write("stock", EARLIER, 8));
}

static void a_late_write_cannot_follow_the_next_holders_read(void)
{
    ck_assert_str_eq(passes(store->read("stock", LATER)), "8\n");
    is_refused(store->write("stock", EARLIER, 7), "stale fencing token");
    is_refused(store->read("stock", EARLIER), "stale fencing token");
    ck_assert_str_eq(passes(store->read("stock", LATER)), "8\n");
    passes(store->write("stock", LATER, 6));
}

static void other_resources_have_their_own_fences(void)
{
    passes(store->read("Stock", "1"));
    passes(store->read("stock ", "1"));
}

static void what_is_no_token_stamps_nothing(void)
{
    static const char *const bad[] = {"0", "-1", "NULL", "9007199254740992"};

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        is_refused(store->write("stock", bad[i], 0), "not a fencing token");
    ck_assert_str_eq(passes(store->read("stock", LATER)), "6\n");
}

static void a_write_that_passed_the_check_lands_before_the_next_read(void)
{
    const char *pause = scratch_file("pause", "echo checked; sleep 0.5\n");
    struct child *slow = child_start(&(struct child_options){
        .argv = shell,
        .input = formatted("BEGIN;\n%s%s sh %s\nUPDATE stock SET qty = 5;\nCOMMIT;\n",
                           check_sql("stock", LATER), store->command, pause),
    });

    child_await(slow, "checked");
    ck_assert_str_eq(passes(store->read("stock", LATEST)), "5\n");
    ck_assert_int_eq(child_wait(slow), 0);
}

/* One test for each store, since starting it is what takes the time. */
START_TEST(the_store_is_fenced)
{
    store = &stores[_i];
    store->start();
    if (store->call != NULL)
        passes(run_sql(formatted(STOCK_TABLE "%s", read_whole_file(store->script))));

    a_holder_writes_twice();
    a_late_write_cannot_follow_the_next_holders_read();
    other_resources_have_their_own_fences();
    what_is_no_token_stamps_nothing();
    if (store->call == NULL) {
        ck_assert_str_eq(test_redis_text(redis, "GET stock"), LATER);
        return;
    }
    a_write_that_passed_the_check_lands_before_the_next_read();

    /* Loading the script again keeps the fences. */
    passes(run_sql(read_whole_file(store->script)));
    ck_assert_str_eq(passes(run_sql("SELECT max(token) FROM picket_fences;")), LATEST "\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fence");

    suite_add_loop(suite, the_store_is_fenced, COUNT_OF(stores));
    return suite;
}
