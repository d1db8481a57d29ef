/* Every flag: its spellings, the commands that take it, and where its value goes. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "cli/options.h"

enum flag_type {
    FLAG_ON,
    FLAG_OFF,
    FLAG_TEXT,
    FLAG_FILE,
    FLAG_NUMBER,
    FLAG_DURATION,
    FLAG_DURATION_OR_ZERO,
    FLAG_WAIT, /* a duration, `forever`, or bare seconds as flock(1) has them */
    FLAG_NAME,
    FLAG_TOKEN,
};

struct flag {
    const char *name;
    char letter;
    unsigned commands;
    enum flag_type type;
    size_t offset;
    const char *value; /* its name in the help; NULL if the flag takes none */
    const char *help;  /* NULL for another spelling of a flag, which the help leaves out */
    const char *variable;
    int64_t minimum;
    int64_t maximum;
};

#define CLI_FLAGS_MAX 64

/* Ends with a NULL name. */
extern const struct flag cli_flags[];

/* `source` names the flag or the variable. Exits with EXIT_USAGE on a bad value. */
void flag_store(const struct flag *flag, const char *source, const char *value,
                struct options *options);

picket_token token_operand(const char *text, const struct options *options);

#endif
