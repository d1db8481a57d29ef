/* A new project outside the checkout, which installs a library and runs its README's first code. */
#ifndef SDK_NEWCOMER_H
#define SDK_NEWCOMER_H

#include <stdlib.h>

#include "support/support.h"

#define NEWCOMER_LINES_MAX 5

static inline struct picketd *start_default_daemon(void)
{
    struct picketd *daemon = picketd_start(NULL, NULL);

    setenv("PICKET_SERVER", daemon->address, 1);
    setenv("PICKET_SERVER_TIMEOUT", "20s", 1);
    return daemon;
}

/* Commits the working copy of `folder` to a new repository, on the branch main. */
static inline const char *repository_with(const char *folder)
{
    const char *repository = scratch_directory("repository");

    MUST_RUN("sh", "-ec",
             "cp -R --parents $0 $1; cd $1; git init -q -b main; git add .;"
             "git -c user.name=test -c user.email=test@localhost commit -qm library",
             folder, repository);
    return repository;
}

/* Runs `commands` in an empty folder, where `file` is that code. It must print its token. */
static inline void try_as_newcomer(const char *folder, const char *file, const char *commands)
{
    struct picketd *daemon = start_default_daemon();
    const char *project = scratch_directory("project");
    const char *readme = read_whole_file(formatted("%s/README.md", folder));
    const char *start = strchr(strstr(readme, "```"), '\n') + 1;
    const char *code = formatted("%.*s", (int)(strstr(start, "```") - start), start);
    int lines = 0;

    for (const char *end = code; (end = strchr(end + 1, '\n')) != NULL;)
        lines += end[-1] != '\n';
    ck_assert_int_le(lines, NEWCOMER_LINES_MAX);
    write_whole_file(formatted("%s/%s", project, file), code);

    const char *output = child_must_run(
        &(struct child_options){.argv = ARGS("sh", "-ec", commands), .directory = project});

    assert_contains(output, formatted("%" PRId64, picketd_stat(daemon, "last_token")));
    ck_assert_int_eq(picketd_stat(daemon, "releases"), 1);
}

#endif
