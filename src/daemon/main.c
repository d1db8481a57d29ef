#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

#include "daemon/daemon.h"
#include "daemon/orphans.h"

static int check(struct config *config)
{
    config_free(config);
    return puts("the configuration is valid") >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct flags flags;
    char error[CONFIG_ERROR_MAX];
    int status;

    if (!flags_parse(&flags, argc, argv, &status))
        return status;
    if (!flags.check && !orphans_start_collector())
        return EXIT_FAILURE;

    struct config *config = config_load(&flags, error);
    if (config == NULL) {
        log_error("%s", error);
        return EX_CONFIG;
    }
    if (flags.check)
        return check(config);

    /* A closed peer and a file at its size limit are errors to handle, not reasons to die. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);

    struct daemon daemon = {.flags = &flags, .config = config};
    bool clean = daemon_open(&daemon) && daemon_run(&daemon);
    daemon_close(&daemon);
    if (clean)
        log_info("stopped");
    return clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
