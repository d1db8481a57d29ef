/* Installing the Python library, and what only it has. */
#include "sdk/newcomer.h"

#define FOLDER "src/sdk/python"

/* With the system's pip and setuptools, so that nothing is fetched. */
#define OFFLINE "-q --no-index --no-build-isolation --no-cache-dir"

START_TEST(a_new_project_installs_it_and_takes_a_lock)
{
    const char *repository = repository_with(FOLDER);
    const char *install =
        _i == 0 ? formatted("$pip wheel " OFFLINE " %s/" FOLDER "; $pip install " OFFLINE
                            " picket-*.whl",
                            repository)
                : formatted("$pip install " OFFLINE " 'git+file://%s#subdirectory=" FOLDER "'",
                            repository);

    unsetenv("PYTHONPATH");
    try_as_newcomer(FOLDER, "main.py",
                    formatted("/usr/bin/python3 -m venv --system-site-packages --without-pip env;"
                              "pip='env/bin/python -m pip --disable-pip-version-check'; %s;"
                              "test -e env/lib/*/site-packages/picket/py.typed;"
                              "env/bin/python -W error main.py",
                              install));
}
END_TEST

START_TEST(its_idioms_work)
{
    start_default_daemon();
    setenv("PYTHONPATH", FOLDER, 1);
    MUST_RUN("sh", "-c", "exec ${TEST_PYTHON:-/usr/bin/python3} tests/sdk/python/idioms.py");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("python", its_idioms_work);

    suite_add_loop(suite, a_new_project_installs_it_and_takes_a_lock, 2);
    return suite;
}
