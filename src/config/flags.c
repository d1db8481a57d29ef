#include "config/flags.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

#include "base/memory.h"
#include "config/loader.h"
#include "protocol/names.h"

enum {
    OPTION_CHECK = 256,
    OPTION_SETTING, /* plus the setting's index */
};

static const struct option own_options[] = {
    {"config", required_argument, NULL, 'c'},
    {"check", no_argument, NULL, OPTION_CHECK},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
};

static const char help[] =
    "Usage: picketd [-c FILE] [options]\n"
    "\n"
    "A lock server with leases and fencing tokens. It runs in the foreground and\n"
    "logs to standard error. Options override variables, such as PICKETD_LISTEN\n"
    "and PICKETD_REDIS_URL, and those override the file.\n"
    "\n"
    "  -c, --config FILE     read settings from this YAML file\n"
    "      --listen ADDR     host:port, [::1]:port or unix:/path; may be repeated\n"
    "                        (default: 127.0.0.1:7440)\n"
    "      --advertise ADDR  where standbys reach this daemon while it leads\n"
    "      --http ADDR       serve /metrics, /healthz, /readyz and /leader there\n"
    "      --web ADDR        serve the web page and the HTTP API there\n"
    "      --redis URL       redis://, rediss:// or unix://; may be repeated\n"
    "                        (default: run a private Redis in the state directory)\n"
    "      --state-dir DIR   this daemon's own directory\n"
    "                        (default: ~/.local/state/picket)\n"
    "      --check           validate the configuration and exit\n"
    "  -V, --version         print the version and exit\n"
    "  -h, --help            print this and exit\n"
    "\n"
    "See picketd(8) and picketd.yaml(5).\n";

/* The caller frees the result. */
static struct option *list_options(void)
{
    size_t count = COUNT_OF(own_options);
    struct option *options = must_allocate((count + daemon_settings.count + 1) * sizeof *options);

    memcpy(options, own_options, sizeof own_options);
    for (size_t i = 0; i < daemon_settings.count; i++)
        if (daemon_settings.items[i].flag != NULL)
            options[count++] = (struct option){daemon_settings.items[i].flag + strlen("--"),
                                               required_argument, NULL, OPTION_SETTING + (int)i};
    return options;
}

/* Shows an option without its value, which may hold a password. */
static bool refuse(const char *problem, const char *argument, int *status)
{
    char name[64];

    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(argument, "="), argument);
    make_printable(name);
    (void)fprintf(stderr, "picketd: %s: %s\nTry picketd --help.\n", problem, shown_safely(name));
    *status = EX_USAGE;
    return false;
}

static bool answer(const char *text, int *status)
{
    *status = fputs(text, stdout) >= 0 && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    return false;
}

static bool take_option(struct flags *flags, int option, const char *argument, int *status)
{
    switch (option) {
    case 'c':
        if (flags->config_file != NULL)
            return refuse("only one file can be read", argument, status);
        flags->config_file = optarg;
        return true;
    case OPTION_CHECK:
        flags->check = true;
        return true;
    case 'h':
        return answer(help, status);
    case 'V':
        return answer("picketd " PICKET_VERSION "\n", status);
    case ':':
        return refuse("this option needs a value", argument, status);
    case '?':
        return refuse("unknown option", argument, status);
    default:
        if (flags->override_count == FLAGS_OVERRIDES_MAX)
            return refuse("too many options", argument, status);
        flags->overrides[flags->override_count++] =
            (struct override){&daemon_settings.items[option - OPTION_SETTING], optarg};
        return true;
    }
}

bool flags_parse(struct flags *flags, int argc, char **argv, int *status)
{
    struct option *options = list_options();
    bool go_on = true;
    int next = 1;
    int option;

    *flags = (struct flags){0};
    *status = EXIT_SUCCESS;
    optind = 0;
    while (go_on && (option = getopt_long(argc, argv, "+:c:hV", options, NULL)) != -1) {
        go_on = take_option(flags, option, argv[next], status);
        next = optind;
    }
    free(options);
    if (go_on && optind < argc)
        return refuse("unexpected argument (a file needs -c)", argv[optind], status);
    return go_on;
}
