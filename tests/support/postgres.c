#include "support/postgres.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/child.h"

/* Debian keeps the server's programs out of PATH. */
static const char *program(const char *name)
{
    glob_t found = {0};

    glob(formatted("/usr/lib/postgresql/*/bin/%s", name), 0, NULL, &found);
    if (found.gl_pathc > 0)
        name = formatted("%s", found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    return name;
}

/* Killing it would leave its shared memory behind. */
static void stop(void *server)
{
    child_signal(server, SIGQUIT);
    child_wait(server);
}

void postgres_start(void)
{
    const char *home = scratch_directory("postgres");
    struct child_options options = {.directory = home, .unprivileged = true};

    if (geteuid() == 0 && chown(home, NOBODY_ID, NOBODY_ID) != 0)
        fixture_fail("cannot give %s to nobody", home);
    setenv("PGHOST", "127.0.0.1", 1);
    setenv("PGPORT", formatted("%d", free_port()), 1);
    setenv("PGUSER", "postgres", 1);
    setenv("PGDATABASE", "postgres", 1);
    /* These would lead a client past PGHOST, to a database of the developer's. */
    unsetenv("PGHOSTADDR");
    unsetenv("PGSERVICE");

    options.argv = ARGS(program("initdb"), "--pgdata=data", "--username=postgres", "--auth=trust",
                        "--no-sync", "--no-locale", "--encoding=UTF8");
    child_must_run(&options);
    options.argv = ARGS(program("postgres"), "-D", "data", "-k", home, "-h", "127.0.0.1",
                        "--fsync=off", "--shared-buffers=8MB", "--dynamic-shared-memory-type=mmap");

    struct child *server = child_start(&options);
    fixture_defer(stop, server);
    child_await(server, "ready to accept connections");
}

const char *postgres_query(const char *sql)
{
    return child_must_run(&(struct child_options){.argv = ARGS(PSQL), .input = sql});
}
