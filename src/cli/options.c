#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/flags.h"
#include "cli/help.h"
#include "cli/usage.h"
#include "protocol/names.h"

#define OPERANDS_MAX 2

/* getopt_long() returns a flag's letter, or else this plus its place in the table. */
#define FIRST_LONG_CODE 256

struct parser {
    struct options *options;
    struct option long_flags[CLI_FLAGS_MAX];
    char letters[2 * CLI_FLAGS_MAX + sizeof "+:"];
    bool seen[CLI_FLAGS_MAX];
    const char *operands[OPERANDS_MAX];
    size_t operand_count;
};

static void describe_flags(struct parser *parser)
{
    char *letter = stpcpy(parser->letters, "+:");

    for (int i = 0; cli_flags[i].name != NULL; i++) {
        const struct flag *flag = &cli_flags[i];

        parser->long_flags[i] = (struct option){
            .name = flag->name,
            .has_arg = flag->value != NULL ? required_argument : no_argument,
            .val = flag->letter != 0 ? flag->letter : FIRST_LONG_CODE + i,
        };
        /* A second letter for the same name must not make its abbreviations ambiguous. */
        if (i > 0 && strcmp(flag->name, flag[-1].name) == 0)
            parser->long_flags[i].val = parser->long_flags[i - 1].val;
        if (flag->letter != 0)
            *letter++ = flag->letter;
        if (flag->letter != 0 && flag->value != NULL)
            *letter++ = ':';
    }
}

static void take_flag(struct parser *parser, int code, const char *word)
{
    char source[32];
    size_t i = 0;

    if (code == '?')
        unknown_flag(parser->options, word);
    if (code == ':')
        usage_error(parser->options, "%s needs a value", word);
    while (cli_flags[i].letter != code && parser->long_flags[i].val != code)
        i++;
    if (word[1] == '-')
        (void)snprintf(source, sizeof source, "--%s", cli_flags[i].name);
    else
        (void)snprintf(source, sizeof source, "-%c", code);
    flag_store(&cli_flags[i], source, cli_flags[i].value != NULL ? optarg : NULL, parser->options);
    parser->seen[i] = true;
}

static void take_command(struct options *options, const char *word)
{
    if (strcmp(word, "help") == 0) {
        options->help = true;
        return;
    }
    for (const struct command *command = cli_commands; command->name != NULL; command++) {
        if (strcmp(word, command->name) == 0) {
            options->command = command;
            return;
        }
    }
    unknown_command(options, word);
}

static void check_flags_apply(const struct parser *parser)
{
    const struct options *options = parser->options;

    if (options->command->id == COMMAND_RUN && options->pin_ms != PIN_UNSET)
        usage_error(options, "run does not take --pin; it renews the lease for as long as the "
                             "command runs, and --min-hold keeps the lock beyond that");
    for (size_t i = 0; cli_flags[i].name != NULL; i++) {
        if (parser->seen[i] && (cli_flags[i].commands & options->command->id) == 0)
            usage_error(options, "%s does not take --%s", options->command->name,
                        cli_flags[i].name);
    }
}

static _Noreturn void misplaced_word(const struct parser *parser, const char *word)
{
    const struct options *options = parser->options;
    size_t key_size = strcspn(word, "=");

    /* The word may be meant as the value of another program's flag, as in top -n 1. */
    check_flags_apply(parser);

    /* The protocol's spelling of an option. */
    for (const struct flag *flag = cli_flags; flag->name != NULL; flag++) {
        if (word[key_size] == '=' && text_equal((struct text){word, key_size}, text_of(flag->name)))
            usage_error(options, "unexpected \"%s\"; did you mean --%s?", word, word);
    }
    usage_error(options, "unexpected \"%s\"; the form is: picket %s [options]%s", word,
                options->command->name, operands_synopsis(options->command->operands));
}

static size_t operands_wanted(enum operands operands)
{
    return operands == OPERANDS_NONE ? 0 : operands == OPERANDS_NAME_TOKEN ? 2 : 1;
}

/* Returns false if the word begins the program to run. */
static bool take_word(struct parser *parser, const char *word)
{
    const struct command *command = parser->options->command;

    if (command == NULL)
        take_command(parser->options, word);
    else if (parser->operand_count < operands_wanted(command->operands))
        parser->operands[parser->operand_count++] = word;
    else if (command->operands == OPERANDS_NAME_PROGRAM)
        return false;
    else
        misplaced_word(parser, word);
    return true;
}

/* Flags may come anywhere before `--` or the program. Returns the words that remain. */
static char **take_arguments(struct parser *parser, int argc, char **argv)
{
    bool flags_ended = false;

    opterr = 0;
    while (optind < argc) {
        const char *word = argv[optind];

        if (strcmp(word, "--") == 0) {
            optind++;
            flags_ended = true;
        } else if (!flags_ended && word[0] == '-' && word[1] != '\0') {
            take_flag(parser, getopt_long(argc, argv, parser->letters, parser->long_flags, NULL),
                      word);
        } else if (take_word(parser, word)) {
            optind++;
        } else {
            break;
        }
    }
    return argv + optind;
}

static bool names_descriptor(const char *path)
{
    return strcmp(path, "/dev/stdin") == 0 || text_starts_with(text_of(path), TEXT("/dev/fd/")) ||
           text_starts_with(text_of(path), TEXT("/proc/self/fd/"));
}

/* A nested run could not read a pipe or a descriptor again, so it gets the secret itself. */
static void read_passing_secret(struct picket_options *server)
{
    static char secret[8192]; /* more than the library accepts */
    struct stat status;
    FILE *file;

    if (stat(server->secret_file, &status) != 0 || S_ISDIR(status.st_mode) ||
        (S_ISREG(status.st_mode) && !names_descriptor(server->secret_file)) ||
        (file = fopen(server->secret_file, "re")) == NULL)
        return;
    size_t size = fread(secret, 1, sizeof secret - 1, file);

    (void)fclose(file);
    size -= size > 0 && secret[size - 1] == '\n';
    size -= size > 0 && secret[size - 1] == '\r';
    secret[strlen(secret) < size ? 0 : size] = '\0'; /* one with a NUL is refused as empty */
    server->secret = secret;
    server->secret_file = NULL;
}

static void take_secret(struct options *options, bool has_file_flag)
{
    const char *secret = getenv(SECRET_VARIABLE);

    if (secret != NULL && secret[0] != '\0' && !has_file_flag) {
        if (options->server.secret_file != NULL)
            usage_error(options, "set only one of " SECRET_VARIABLE " and PICKET_SECRET_FILE");
        options->server.secret = secret;
    }
    bool has_secret = options->server.secret != NULL || options->server.secret_file != NULL;

    if (options->server.user != NULL && !has_secret)
        usage_error(options, "the user needs a secret: give --secret-file or set " SECRET_VARIABLE);
    if (options->server.user == NULL && has_secret)
        usage_error(options, "the secret needs a user: give --user or set PICKET_USER");
    if (options->server.secret_file != NULL)
        read_passing_secret(&options->server);
}

static void take_environment(const struct parser *parser)
{
    bool has_file_flag = parser->options->server.secret_file != NULL;

    for (size_t i = 0; cli_flags[i].name != NULL; i++) {
        const struct flag *flag = &cli_flags[i];
        const char *value = flag->variable != NULL ? getenv(flag->variable) : NULL;

        if (value != NULL && value[0] != '\0' && !parser->seen[i])
            flag_store(flag, flag->variable, value, parser->options);
    }
    take_secret(parser->options, has_file_flag);
}

static void take_operands(const struct parser *parser)
{
    struct options *options = parser->options;
    enum operands operands = options->command->operands;

    if (operands == OPERANDS_PREFIX && parser->operand_count > 0)
        options->prefix = parser->operands[0];
    if (operands == OPERANDS_NONE || operands == OPERANDS_PREFIX)
        return;
    if (parser->operand_count < operands_wanted(operands))
        usage_error(options, "the %s is missing; the form is: picket %s [options]%s",
                    parser->operand_count == 0 ? "lock's name" : "token", options->command->name,
                    operands_synopsis(operands));
    options->names[0] = parser->operands[0];
    for (size_t i = 0; i < options->name_count; i++) {
        const char *fault = lock_name_fault(text_of(options->names[i]));

        if (fault != NULL)
            usage_error(options, "the lock's name %s", fault);
    }
    if (operands == OPERANDS_NAME_TOKEN)
        options->token = token_operand(parser->operands[1], options);
}

static void take_program(struct options *options, char **words)
{
    char *shell = getenv("SHELL");
    uint64_t descriptor;

    if (options->shell_command == NULL && words[0] == NULL &&
        text_to_number(text_of(options->names[0]), &descriptor))
        usage_error(options, "the command is missing; a lease has no descriptor, so to lock a "
                             "part of a script use picket acquire and picket release");
    if (options->shell_command == NULL && words[0] == NULL)
        usage_error(options, "the command is missing; the form is: picket run [options]%s",
                    operands_synopsis(OPERANDS_NAME_PROGRAM));
    if (options->shell_command != NULL && words[0] != NULL)
        usage_error(options, "unexpected \"%s\"; -c takes the whole command as one string",
                    words[0]);
    options->shell_program[0] = shell != NULL && shell[0] != '\0' ? shell : "/bin/sh";
    options->shell_program[1] = "-c";
    options->shell_program[2] = (char *)options->shell_command;
    options->program = words[0] != NULL ? words : options->shell_program;
}

static void check_flags(const struct parser *parser)
{
    const struct options *options = parser->options;
    const char *fault = options->owner != NULL ? owner_fault(text_of(options->owner)) : NULL;

    check_flags_apply(parser);
    if (fault != NULL)
        usage_error(options, "--owner %s", fault);
    if (options->limit > 0 && (options->shared || options->name_count > 1))
        usage_error(options, "--limit cannot go with --shared or --and");
    if (options->unlock)
        usage_error(options, "flock's -u unlocks a descriptor, and a lease has none; end one with: "
                             "picket release NAME TOKEN");
    if (options->token != 0 && (options->shared || options->limit > 0 || options->name_count > 1 ||
                                options->min_hold_ms > 0 || options->max_hold_ms > 0))
        usage_error(options, "--token takes a lease as it is; give --shared, --limit, --and, "
                             "--min-hold and --max-hold to the step that acquires it");
}

void options_parse(struct options *options, int argc, char **argv)
{
    struct parser parser = {.options = options};

    *options = (struct options){.name_count = 1,
                                .wait_ms = WAIT_UNSET,
                                .pin_ms = PIN_UNSET,
                                .refused_status = EXIT_REFUSED};
    describe_flags(&parser);
    char **rest = take_arguments(&parser, argc, argv);

    if (options->help || options->version || options->command == NULL)
        return;
    take_environment(&parser);
    take_operands(&parser);
    check_flags(&parser);
    if (options->command->operands == OPERANDS_NAME_PROGRAM)
        take_program(options, rest);
    options->no_wait |= options->wait_ms == 0;
    bool waits = options->command->id == COMMAND_RUN || options->command->id == COMMAND_WATCH;

    if (options->wait_ms == WAIT_UNSET || options->no_wait) /* as in flock(1), -n beats -w */
        options->wait_ms = waits && !options->no_wait ? PICKET_FOREVER : 0;
}
