/* The Go library as its README presents it, and the tests that are written in Go. */
#include <stdlib.h>

#include "support/support.h"

#define SHELL(directory_, script)                                                                  \
    child_must_run(                                                                                \
        &(struct child_options){.argv = ARGS("sh", "-ec", script), .directory = (directory_)})

/* A module around the README's first example. Nothing can be fetched for it. */
static const char *new_project(void)
{
    const char *project = scratch_directory("project");
    const char *example =
        SHELL(NULL, "sed -n '/^```go/,/^```$/{/^```$/q;/^```/!p}' src/sdk/go/README.md");
    int lines = 0;

    for (const char *at = example; *at != '\0'; at++)
        lines += *at == '\n';
    ck_assert_int_le(lines, 5);
    write_whole_file(formatted("%s/main.go", project),
                     formatted("package main\n"
                               "import (\"context\"; \"fmt\"; \"picket\")\n"
                               "func sell(_ context.Context, lock *picket.Lock) error {\n"
                               "    fmt.Println(\"token\", lock.Token()); return nil }\n"
                               "func run(ctx context.Context) error {\n%s}\n"
                               "func main() { fmt.Println(run(context.Background())) }\n",
                               example));
    setenv("GOPROXY", "off", 1);
    setenv("GOFLAGS", "-modcacherw", 1);
    setenv("GOMODCACHE", scratch_directory("modules"), 1);
    SHELL(project, "go mod init shop");
    return project;
}

static void expect_a_lock(const char *project)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    const char *output;

    setenv("PICKET_SERVER", daemon->address, 1);
    output = SHELL(project, "go run .");
    ck_assert_msg(reply_matches(output, "token 1*\n<nil>\n"), "%s", output);
    ck_assert_int_eq(picketd_stat(daemon, "releases"), 1);
}

START_TEST(a_new_project_installs_the_archive)
{
    const char *project = new_project();

    SHELL(project, formatted("tar -xzf '%s'; go mod edit -replace picket=./picket; go mod tidy",
                             built_path("picket-go.tar.gz")));
    expect_a_lock(project);
}
END_TEST

/* Go takes no file: URL, so git is told to read one in place of a host that cannot exist. */
START_TEST(a_new_project_installs_from_a_git_url)
{
    const char *project = new_project();
    const char *repository = scratch_directory("repository");

    setenv("GIT_CONFIG_GLOBAL",
           scratch_file("gitconfig", formatted("[user]\nname = test\nemail = test@git.invalid\n"
                                               "[url \"file://%s\"]\n"
                                               "insteadOf = https://git.invalid/picket.git\n"
                                               "insteadOf = https://git.invalid/picket\n",
                                               repository)),
           1);
    setenv("GIT_ALLOW_PROTOCOL", "https:file", 1);
    MUST_RUN("cp", "-r", "--parents", "src/sdk/go", repository);
    SHELL(repository, "git init -b main; git add .; git commit -m library");
    SHELL(project, "go mod edit -replace picket=git.invalid/picket.git/src/sdk/go@main\n"
                   "GOPRIVATE=git.invalid go mod tidy");
    expect_a_lock(project);
}
END_TEST

START_TEST(contexts_and_goroutines_behave_as_in_go)
{
    setenv("PICKET_SERVER", picketd_start(NULL, NULL)->address, 1);
    ck_assert_str_eq(MUST_RUN(built_path("tests/sdk/idioms-go")), "PASS\n");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("go", a_new_project_installs_the_archive, a_new_project_installs_from_a_git_url,
                    contexts_and_goroutines_behave_as_in_go);
}
