/* Installing the Node library, and what only it has. */
#include "sdk/newcomer.h"

#define FOLDER "src/sdk/node"

START_TEST(a_new_project_installs_it_and_takes_a_lock)
{
    const char *repository = repository_with(FOLDER);
    const char *install =
        _i == 0 ? formatted("npm pack %s/" FOLDER "; npm install ./picket-*.tgz", repository)
                : formatted("git -C %s subtree split -q --prefix " FOLDER " -b node;"
                            "npm install 'git+file://%s#node'",
                            repository, repository);

    setenv("npm_config_offline", "true", 1);
    setenv("npm_config_update_notifier", "false", 1);
    setenv("npm_config_cache", scratch_directory("npm"), 1);
    try_as_newcomer(FOLDER, "main.mjs",
                    formatted("echo {} >package.json; %s; test -e node_modules/picket/index.d.ts;"
                              "node -e 'new (require(\"picket\").Client)'; node main.mjs",
                              install));
}
END_TEST

START_TEST(its_idioms_work)
{
    start_default_daemon();
    MUST_RUN("node", "tests/sdk/node/idioms.mjs");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("node", its_idioms_work);

    suite_add_loop(suite, a_new_project_installs_it_and_takes_a_lock, 2);
    return suite;
}
