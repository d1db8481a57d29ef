#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/display.h"
#include "cli/help.h"

/* Otherwise a connection could take a closed stream's number, and receive what is printed. */
static void occupy_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    struct options options;
    int status = EXIT_OK;

    occupy_standard_streams();
    options_parse(&options, argc, argv);
    if (options.version) {
        printf("picket %s\n", picket_version());
    } else if (options.help || options.command == NULL) {
        help_print(options.command);
        status = options.help ? EXIT_OK : EXIT_USAGE;
    } else {
        status = options.command->perform(&options);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the output: %s", strerror(errno));
        return EXIT_OUTPUT;
    }
    return status;
}
