#include "cli/flags.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/usage.h"
#include "protocol/values.h"
#include "protocol/words.h"

#define AT(field) offsetof(struct options, field)
#define TAKING (COMMAND_RUN | COMMAND_ACQUIRE)
#define REFUSABLE (TAKING | COMMAND_RENEW | COMMAND_RELEASE | COMMAND_CHECK)

const struct flag cli_flags[] = {
    {"ttl", 0, TAKING | COMMAND_RENEW, FLAG_DURATION, AT(ttl_ms), "DURATION",
     .help = "how long the lease lasts without a renewal"},
    {"nonblock", 'n', TAKING, FLAG_ON, AT(no_wait), .help = "do not wait if the lock is busy"},
    {"no-wait", 'n', TAKING, FLAG_ON, AT(no_wait), .help = NULL},
    {"nonblocking", 'n', TAKING, FLAG_ON, AT(no_wait), .help = NULL},
    {"nb", 'n', TAKING, FLAG_ON, AT(no_wait), .help = NULL},
    {"wait", 'w', TAKING | COMMAND_CHECK | COMMAND_WATCH, FLAG_WAIT, AT(wait_ms), "SECONDS",
     .help = "wait this long; also 500ms, 5m or forever"},
    {"timeout", 'w', TAKING, FLAG_WAIT, AT(wait_ms), "SECONDS", .help = NULL},
    {"shared", 's', TAKING, FLAG_ON, AT(shared), .help = "a read lock, shared with other readers"},
    {"exclusive", 'x', TAKING, FLAG_OFF, AT(shared), .help = NULL},
    {"exclusive", 'e', TAKING, FLAG_OFF, AT(shared), .help = NULL},
    {"limit", 0, TAKING, FLAG_NUMBER, AT(limit), "N", "a semaphore with N slots", NULL, 1,
     SEMAPHORE_LIMIT_MAX},
    {"and", 0, TAKING, FLAG_NAME, AT(names), "NAME",
     .help = "take this lock too, all or nothing; repeatable"},
    {"owner", 0, TAKING | COMMAND_RENEW, FLAG_TEXT, AT(owner), "LABEL",
     .help = "what others are told about the holder"},
    {"max-hold", 0, TAKING, FLAG_DURATION, AT(max_hold_ms), "DURATION",
     .help = "end the lease this long after the grant"},
    {"min-hold", 0, TAKING, FLAG_DURATION, AT(min_hold_ms), "DURATION",
     .help = "let nobody else in until this long after the grant"},
    {"pin", 0, COMMAND_ACQUIRE | COMMAND_RENEW, FLAG_DURATION_OR_ZERO, AT(pin_ms), "DURATION",
     .help = "hold this long with no renewal; 0 removes a pin"},
    {"keep", 0, COMMAND_RUN, FLAG_DURATION, AT(keep_ms), "DURATION",
     .help = "pause through an outage or a Ctrl-Z this long"},
    {"close", 'o', COMMAND_RUN, FLAG_ON, AT(command_only),
     .help = "release when the command ends, whatever it left running"},
    {"no-fork", 'F', COMMAND_RUN, FLAG_ON, AT(no_fork),
     .help = "die of any signal that kills the command"},
    {"unlock", 'u', TAKING, FLAG_ON, AT(unlock), .help = NULL},
    {"verbose", 0, TAKING, FLAG_ON, AT(verbose), .help = "say how long it took to get the lock"},
    {"command", 'c', COMMAND_RUN, FLAG_TEXT, AT(shell_command), "STRING",
     .help = "run STRING with the shell"},
    {"conflict-exit-code", 'E', REFUSABLE, FLAG_NUMBER, AT(refused_status), "CODE",
     "exit with CODE instead of 1", NULL, 0, 255},
    {"quiet", 'q', REFUSABLE, FLAG_ON, AT(quiet),
     .help = "leave it to the exit status to tell yes from no"},
    {"prefix", 0, COMMAND_LIST, FLAG_TEXT, AT(prefix), "PREFIX", .help = NULL},
    {"names", 0, COMMAND_LIST, FLAG_ON, AT(names_only), .help = "print only the names, one a line"},
    {"owners", 0, COMMAND_WATCH, FLAG_ON, AT(owners_only),
     .help = "print only the labels; a free lock is an empty line"},
    {"token", 0, COMMAND_RUN | COMMAND_REVOKE, FLAG_TOKEN, AT(token), "TOKEN",
     .help = "use only the lease that has this token"},
    {"now", 0, COMMAND_REVOKE, FLAG_ON, AT(now),
     .help = "free the lock at once, though its holder may still be working"},
    {"force", 0, COMMAND_RESUME, FLAG_ON, AT(force), .help = "accept the risk of two holders"},
    {"interval", 'd', COMMAND_TOP, FLAG_DURATION, AT(interval_ms), "DURATION",
     .help = "the time between frames (default: 1s)"},
    {"count", 0, COMMAND_TOP, FLAG_NUMBER, AT(count), "N", "rows in each ranking", NULL, 1,
     TOP_ROWS_MAX},
    {"json", 0, COMMAND_ANY & ~COMMAND_RUN, FLAG_ON, AT(json), .help = "print JSON, for programs"},

    {"server", 0, COMMAND_ANY, FLAG_TEXT, AT(server.servers), "ADDR[,ADDR...]",
     "the daemons (default: " PICKET_DEFAULT_SERVER ")", .variable = "PICKET_SERVER"},
    {"server-timeout", 0, COMMAND_ANY, FLAG_DURATION, AT(server.timeout_ms), "DURATION",
     "how long to try for an answer (default: 5s)", .variable = "PICKET_SERVER_TIMEOUT"},
    {"user", 0, COMMAND_ANY, FLAG_TEXT, AT(server.user), "NAME", "who to sign in as",
     .variable = "PICKET_USER"},
    {"secret-file", 0, COMMAND_ANY, FLAG_FILE, AT(server.secret_file), "FILE",
     "that user's secret; or else set PICKET_SECRET", .variable = "PICKET_SECRET_FILE"},
    {"tls", 0, COMMAND_ANY, FLAG_ON, AT(server.tls), NULL, "use TLS, with the system's authorities",
     .variable = "PICKET_TLS"},
    {"ca-file", 0, COMMAND_ANY, FLAG_FILE, AT(server.ca_file), "FILE",
     "use TLS, with this authority", .variable = "PICKET_CA_FILE"},
    {"cert-file", 0, COMMAND_ANY, FLAG_FILE, AT(server.cert_file), "FILE", "a client certificate",
     .variable = "PICKET_CERT_FILE"},
    {"key-file", 0, COMMAND_ANY, FLAG_FILE, AT(server.key_file), "FILE", "its private key",
     .variable = "PICKET_KEY_FILE"},

    {"help", 'h', COMMAND_ANY, FLAG_ON, AT(help), .help = NULL},
    {"version", 'V', COMMAND_ANY, FLAG_ON, AT(version), .help = NULL},
    {.name = NULL},
};

_Static_assert(COUNT_OF(cli_flags) <= CLI_FLAGS_MAX, "raise CLI_FLAGS_MAX");

static int64_t milliseconds(const char *source, const char *value, const struct options *options)
{
    char fault[DURATION_FAULT_SIZE];
    duration parsed;

    if (!duration_parse(text_of(value), &parsed, fault))
        usage_error(options, "%s \"%s\" %s", source, value, fault);
    return (parsed + MILLISECOND - 1) / MILLISECOND;
}

static int64_t positive_milliseconds(const char *source, const char *value,
                                     const struct options *options)
{
    int64_t parsed = milliseconds(source, value, options);

    if (parsed == 0)
        usage_error(options, "%s must be at least 1ms", source);
    return parsed;
}

/* Bare seconds are whatever strtod() reads, as in flock(1), where a huge number means for ever. */
static int64_t wait_milliseconds(const char *source, const char *value,
                                 const struct options *options)
{
    char *end;
    double seconds = strtod(value, &end);

    if (word_is(text_of(value), "forever"))
        return PICKET_FOREVER;
    if (end == value || *end != '\0' || !(seconds >= 0))
        return milliseconds(source, value, options);
    if (seconds * SECOND > DURATION_MAX)
        return PICKET_FOREVER;
    return ((duration)(seconds * SECOND) + MILLISECOND - 1) / MILLISECOND;
}

static int64_t bounded_number(const struct flag *flag, const char *source, const char *value,
                              const struct options *options)
{
    uint64_t number;

    if (!text_to_number(text_of(value), &number) || number < (uint64_t)flag->minimum ||
        number > (uint64_t)flag->maximum)
        usage_error(options, "%s takes a number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                    source, flag->minimum, flag->maximum, value);
    return (int64_t)number;
}

/* Only a variable gives a switch a value. */
static bool is_switched_on(const char *source, const char *value, const struct options *options)
{
    bool on = true;

    if (value != NULL && !yes_no_parse(text_of(value), &on))
        usage_error(options, "%s must be yes or no, not \"%s\"", source, value);
    return on;
}

picket_token token_operand(const char *text, const struct options *options)
{
    picket_token number;

    if (!text_to_number(text_of(text), &number) || number == 0 || number >= TOKEN_LIMIT)
        usage_error(options, "\"%s\" is not a token; give the number that acquire printed", text);
    return number;
}

void flag_store(const struct flag *flag, const char *source, const char *value,
                struct options *options)
{
    void *field = (char *)options + flag->offset;

    switch (flag->type) {
    case FLAG_ON:
        *(bool *)field = is_switched_on(source, value, options);
        break;
    case FLAG_OFF:
        *(bool *)field = false;
        break;
    case FLAG_TEXT:
    case FLAG_FILE:
        *(const char **)field = value;
        break;
    case FLAG_NUMBER:
        *(int64_t *)field = bounded_number(flag, source, value, options);
        break;
    case FLAG_DURATION:
        *(int64_t *)field = positive_milliseconds(source, value, options);
        break;
    case FLAG_DURATION_OR_ZERO:
        *(int64_t *)field = milliseconds(source, value, options);
        break;
    case FLAG_WAIT:
        *(int64_t *)field = wait_milliseconds(source, value, options);
        break;
    case FLAG_NAME:
        if (options->name_count == LEASE_NAMES_MAX)
            usage_error(options, "one lease takes at most %d names", LEASE_NAMES_MAX);
        options->names[options->name_count++] = value;
        break;
    case FLAG_TOKEN:
        *(picket_token *)field = token_operand(value, options);
        break;
    }
}
