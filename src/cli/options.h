/* The command line. One table of flags drives parsing, the environment's defaults and the help. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <picket.h>

#include "base/limits.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_REFUSED = 1, /* busy, or lost */
    EXIT_USAGE = 64,
    EXIT_UNAVAILABLE = 69,
    EXIT_SYSTEM = 71,
    EXIT_OUTPUT = 74,
    EXIT_LOST_WHILE_RUNNING = 75,
    EXIT_DENIED = 77,
};

/* One bit each, so that a flag can name the commands that take it. */
enum command_id {
    COMMAND_RUN = 1 << 0,
    COMMAND_ACQUIRE = 1 << 1,
    COMMAND_RENEW = 1 << 2,
    COMMAND_RELEASE = 1 << 3,
    COMMAND_CHECK = 1 << 4,
    COMMAND_STATUS = 1 << 5,
    COMMAND_LIST = 1 << 6,
    COMMAND_HISTORY = 1 << 7,
    COMMAND_REVOKE = 1 << 8,
    COMMAND_RESUME = 1 << 9,
    COMMAND_STATS = 1 << 10,
    COMMAND_TOP = 1 << 11,
    COMMAND_INIT = 1 << 12,
    COMMAND_MEMBERS = 1 << 13,
    COMMAND_WATCH = 1 << 14,
    COMMAND_DOCTOR = 1 << 15,
    COMMAND_ANY = (1 << 16) - 1,
};

/* It has no flag, since anybody can read a command line. */
#define SECRET_VARIABLE "PICKET_SECRET"

#define WAIT_UNSET (-1)
#define PIN_UNSET (-1)
#define TOP_ROWS_MAX 20

struct options {
    const struct command *command;

    const char *names[LEASE_NAMES_MAX]; /* the operand, then each --and */
    size_t name_count;
    picket_token token;
    const char *prefix;
    char *const *program; /* ends with NULL */
    char *shell_program[4];

    struct picket_options server;
    int64_t ttl_ms;
    int64_t wait_ms; /* or WAIT_UNSET, or PICKET_FOREVER */
    int64_t keep_ms;
    int64_t max_hold_ms;
    int64_t min_hold_ms;
    int64_t pin_ms; /* or PIN_UNSET */
    int64_t interval_ms;
    int64_t limit;
    int64_t count;
    int64_t refused_status;
    const char *owner;
    const char *shell_command;
    bool shared;
    bool no_wait;
    bool command_only;
    bool no_fork;
    bool unlock;
    bool verbose;
    bool quiet;
    bool json;
    bool names_only;
    bool owners_only;
    bool now;
    bool force;
    bool help;
    bool version;
};

/* Exits with EXIT_USAGE and an explanation unless the line is good, or asks for help. */
void options_parse(struct options *options, int argc, char **argv);

#endif
