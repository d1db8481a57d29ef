/* What the tests of `picket` share. Their shell commands find it in PATH, and its server is set. */
#ifndef TESTS_CLI_H
#define TESTS_CLI_H

#include <stdlib.h>
#include <unistd.h>

#include "support/support.h"

#define PICKET(...) RUN("picket", __VA_ARGS__)
#define PICKET_START(...) CHILD_START("picket", __VA_ARGS__)
#define PICKET_OUTPUT(...) MUST_RUN("picket", __VA_ARGS__)

/* A shell command that reports its own process and a grandchild's, and then waits. */
#define PROCESS_TREE "(sleep 600 & echo \"child=$! \"; wait) & echo \"shell=$$ \"; wait"

static inline void use_server(const char *address)
{
    setenv("PATH", formatted("%s:%s", built_path(""), getenv("PATH")), 1);
    setenv("PICKET_SERVER", address, 1);
    setenv("SHELL", "/bin/sh", 1);
    unsetenv("PICKET_USER");
    unsetenv("PICKET_SECRET");
    unsetenv("PICKET_SECRET_FILE");
    unsetenv("PICKET_CA_FILE");
}

static inline struct picketd *serve(const char *yaml)
{
    struct picketd *daemon = picketd_start(NULL, yaml);

    use_server(daemon->address);
    return daemon;
}

/* Waits for "key=number " in the child's output. */
static inline int64_t reported(struct child *child, const char *key)
{
    const char *label = formatted("%s=", key);

    child_await(child, label);
    return strtoll(strstr(child_output(child), label) + strlen(label), NULL, 10);
}

struct job {
    struct child *wrapper;
    pid_t shell;
    pid_t grandchild;
};

static inline struct job meet(struct child *wrapper)
{
    return (struct job){wrapper, (pid_t)reported(wrapper, "shell"),
                        (pid_t)reported(wrapper, "child")};
}

static inline bool is_stopped(pid_t process)
{
    return strstr(read_whole_file(formatted("/proc/%d/stat", process)), ") T ") != NULL;
}

static inline json_t *parsed(const char *output)
{
    json_t *value = json_loads(output, 0, NULL);

    ck_assert_msg(value != NULL, "not JSON: %.500s", output);
    fixture_defer((void (*)(void *))(void (*)(void))json_delete, value);
    return value;
}

static inline bool is_outcome(struct outcome outcome, int status, const char *part_of_errors)
{
    return outcome.status == status && strstr(outcome.errors, part_of_errors) != NULL;
}

#define assert_outcome(call, wanted_status, wanted_errors)                                         \
    do {                                                                                           \
        struct outcome outcome_ = (call);                                                          \
        ck_assert_msg(is_outcome(outcome_, wanted_status, wanted_errors),                          \
                      "status %d and \"%s\", not %d and \"%s\"", outcome_.status, outcome_.errors, \
                      wanted_status, wanted_errors);                                               \
    } while (0)

#endif
