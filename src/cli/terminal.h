/* The controlling terminal, which one process group has at a time. Callers block SIGTTOU. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <stdbool.h>
#include <sys/types.h>

struct terminal {
    int file; /* -1 if there is none */
};

struct terminal terminal_open(void);
bool terminal_is_with(const struct terminal *terminal, pid_t group);

/* Returns false, and does nothing, unless `from` has the terminal. */
bool terminal_pass(const struct terminal *terminal, pid_t from, pid_t to);

#endif
