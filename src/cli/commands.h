/* The commands. Each returns the exit status. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/options.h"

enum operands {
    OPERANDS_NONE,
    OPERANDS_PREFIX,
    OPERANDS_NAME,
    OPERANDS_NAME_TOKEN,
    OPERANDS_NAME_PROGRAM,
};

struct command {
    const char *name;
    enum command_id id;
    enum operands operands;
    int (*perform)(const struct options *options);
    const char *synonyms; /* what people may type instead, each between blanks */
    const char *summary;
    const char *details;
    const char *examples;
};

/* Ends with a NULL name. */
extern const struct command cli_commands[];

int cli_run(const struct options *options);

int cli_acquire(const struct options *options);
int cli_renew(const struct options *options);
int cli_release(const struct options *options);
int cli_check(const struct options *options);
int cli_revoke(const struct options *options);
int cli_init(const struct options *options);
int cli_resume(const struct options *options);

int cli_status(const struct options *options);
int cli_watch(const struct options *options);
int cli_list(const struct options *options);
int cli_history(const struct options *options);
int cli_stats(const struct options *options);
int cli_members(const struct options *options);
int cli_doctor(const struct options *options);
int cli_top(const struct options *options);

#endif
