#include "cli/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"

struct process {
    pid_t id;
    pid_t parent;
    pid_t group;
    pid_t session;
    bool is_member;
};

static bool read_process(int directory, const char *name, struct process *process)
{
    char path[64];
    char line[256];
    uint64_t id;

    if (!text_to_number(text_of(name), &id))
        return false;
    (void)snprintf(path, sizeof path, "%d/stat", (int)id);
    int file = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, line, sizeof line - 1);
    close(file);
    line[size > 0 ? size : 0] = '\0';

    /* "id (name) S parent group session ...", where the name may hold anything. */
    char *field = strrchr(line, ')');
    if (field == NULL || strlen(field) < sizeof ") S")
        return false;
    *process = (struct process){.id = (pid_t)id};
    process->parent = (pid_t)strtol(field + strlen(") S"), &field, 10);
    process->group = (pid_t)strtol(field, &field, 10);
    process->session = (pid_t)strtol(field, NULL, 10);
    return true;
}

/* Fills `storage` with an array of every process, and returns its length. */
static size_t read_processes(struct buffer *storage)
{
    DIR *directory = opendir("/proc");
    const struct dirent *entry;
    struct process process;

    if (directory == NULL)
        return 0;
    /* cppcheck-suppress readdirCalled ; nothing else reads this stream */
    while ((entry = readdir(directory)) != NULL) {
        if (read_process(dirfd(directory), entry->d_name, &process))
            buffer_add(storage, (struct text){(const char *)&process, sizeof process});
    }
    closedir(directory);
    return buffer_size(storage) / sizeof process;
}

static bool knows_session(const struct process_tree *tree, pid_t session)
{
    for (size_t i = 0; i < tree->session_count; i++) {
        if (tree->sessions[i] == session)
            return true;
    }
    return false;
}

static void mark_with_descendants(struct process *processes, size_t count, struct process *member)
{
    member->is_member = true;
    for (size_t i = 0; i < count; i++) {
        if (processes[i].parent == member->id && !processes[i].is_member)
            mark_with_descendants(processes, count, &processes[i]);
    }
}

static bool mark_members(const struct process_tree *tree, struct process *processes, size_t count)
{
    pid_t self = getpid();
    pid_t own_group = getpgrp(); /* a child there was the shell's, before it ran exec */
    bool any = false;

    for (size_t i = 0; i < count; i++) {
        if (processes[i].parent == self && processes[i].group != own_group &&
            knows_session(tree, processes[i].session)) {
            mark_with_descendants(processes, count, &processes[i]);
            any = true;
        }
    }
    return any;
}

void tree_init(struct process_tree *tree, pid_t command, pid_t group)
{
    *tree = (struct process_tree){
        .command = command, .group = group, .sessions = {getsid(0), command}, .session_count = 2};
}

void tree_signal_groups(const struct process_tree *tree, int number)
{
    kill(-tree->group, number);
    if (!tree->command_exited)
        kill(-tree->command, number);
}

void tree_signal(struct process_tree *tree, int number)
{
    struct buffer storage = {0};

    /* The scan needs parents alive. A group that is due to die must not run on meanwhile. */
    if (number == SIGKILL)
        tree_signal_groups(tree, SIGSTOP);
    size_t count = read_processes(&storage);
    struct process *processes = (struct process *)(void *)storage.data;

    mark_members(tree, processes, count);
    kill(-tree->group, number);
    for (size_t i = 0; i < count; i++) {
        const struct process *process = &processes[i];

        if (!process->is_member || process->group == tree->group)
            continue;
        kill(process->id, number);

        /* If this signal orphans it, it must not pass for a daemon. */
        if (!knows_session(tree, process->session) && tree->session_count < TREE_SESSIONS_MAX)
            tree->sessions[tree->session_count++] = process->session;
    }
    buffer_free(&storage);
}

bool tree_is_alive(const struct process_tree *tree)
{
    struct buffer storage = {0};

    if (kill(-tree->group, 0) == 0)
        return true;
    size_t count = read_processes(&storage);
    bool alive = mark_members(tree, (struct process *)(void *)storage.data, count);

    buffer_free(&storage);
    return alive;
}
