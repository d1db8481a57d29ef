#include "cli/terminal.h"

#include <fcntl.h>
#include <unistd.h>

struct terminal terminal_open(void)
{
    return (struct terminal){open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)};
}

bool terminal_is_with(const struct terminal *terminal, pid_t group)
{
    return terminal->file >= 0 && group > 0 && tcgetpgrp(terminal->file) == group;
}

bool terminal_pass(const struct terminal *terminal, pid_t from, pid_t to)
{
    return terminal_is_with(terminal, from) && tcsetpgrp(terminal->file, to) == 0;
}
