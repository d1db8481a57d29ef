/* What /proc says about any process, whoever started it. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/child.h"
#include "support/internal.h"

#define TREE_SIZE_MAX 1024

struct process_facts {
    pid_t pid;
    pid_t parent;
    char state;
};

/* Reads "pid (name) state parent ...". The name may hold anything. */
static struct process_facts read_facts(const char *stat_file)
{
    struct buffer buffer = {0};
    struct process_facts facts = {0};
    const char *line = load_file(&buffer, stat_file);
    const char *name_end = strrchr(line, ')');

    if (name_end != NULL) {
        facts.pid = (pid_t)strtol(line, NULL, 10);
        facts.state = name_end[2];
        facts.parent = (pid_t)strtol(name_end + 3, NULL, 10);
    }
    buffer_free(&buffer);
    return facts;
}

static bool is_living(char state)
{
    return state != 0 && state != 'Z' && state != 'X';
}

static bool is_moving(char state)
{
    return is_living(state) && state != 'T' && state != 't';
}

/* Files stay open, and memory in use, until the last thread has ended. */
static bool any_thread(pid_t pid, bool (*has_state)(char))
{
    char pattern[64];
    glob_t threads = {0};
    bool found = false;

    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/stat", pid);
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc && !found; i++)
        found = has_state(read_facts(threads.gl_pathv[i]).state);
    globfree(&threads);
    return found;
}

bool pid_is_alive(pid_t pid)
{
    return any_thread(pid, is_living);
}

size_t pid_children(pid_t parent, pid_t *children, size_t capacity)
{
    glob_t all = {0};
    size_t count = 0;

    glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &all);
    for (size_t i = 0; i < all.gl_pathc && count < capacity; i++) {
        struct process_facts facts = read_facts(all.gl_pathv[i]);

        if (facts.parent == parent && pid_is_alive(facts.pid))
            children[count++] = facts.pid;
    }
    globfree(&all);
    return count;
}

void pid_freeze(pid_t pid)
{
    kill(pid, SIGSTOP);
    AWAIT(!any_thread(pid, is_moving));
}

void pid_kill_tree(pid_t pid)
{
    pid_t tree[TREE_SIZE_MAX] = {pid};
    size_t size = 1;

    for (size_t i = 0; i < size; i++) {
        kill(tree[i], SIGSTOP);
        size += pid_children(tree[i], tree + size, COUNT_OF(tree) - size);
    }
    for (size_t i = size; i-- > 0;)
        kill(tree[i], SIGKILL);
    for (size_t i = 0; i < size; i++)
        AWAIT(!pid_is_alive(tree[i]));
}
