#include "cli/help.h"

#include <stdio.h>

#include "base/typo.h"
#include "cli/display.h"
#include "cli/flags.h"
#include "cli/usage.h"

#define FLAG_COLUMN 26

const char *operands_synopsis(enum operands operands)
{
    static const char *const synopses[] = {
        [OPERANDS_NONE] = "",
        [OPERANDS_PREFIX] = " [PREFIX]",
        [OPERANDS_NAME] = " NAME",
        [OPERANDS_NAME_TOKEN] = " NAME TOKEN",
        [OPERANDS_NAME_PROGRAM] = " NAME -- COMMAND...",
    };

    return synopses[operands];
}

static void print_flag(const struct flag *flag)
{
    int width = flag->letter != 0 ? printf("  -%c, ", flag->letter) : printf("      ");

    width += printf("--%s", flag->name);
    if (flag->value != NULL)
        width += printf(" %s", flag->value);
    if (width >= FLAG_COLUMN) {
        printf("\n");
        width = 0;
    }
    printf("%*s%s\n", FLAG_COLUMN - width, "", flag->help);
}

static void print_overview(void)
{
    printf("Usage: picket COMMAND [options]\n\n"
           "Takes, inspects and manages the locks of a Picket server.\n\nCommands:\n");
    for (const struct command *command = cli_commands; command->name != NULL; command++)
        printf("  %-9s %s\n", command->name, command->summary);
    printf("\nOptions for every command, each also a variable such as PICKET_SECRET_FILE:\n");
    for (const struct flag *flag = cli_flags; flag->name != NULL; flag++) {
        if (flag->variable != NULL)
            print_flag(flag);
    }
    printf("\nExamples:\n"
           "  picket run backup -- rsync -a /srv/ vault:/srv/\n"
           "  picket status backup\n\n"
           "See picket COMMAND --help, and picket(1).\n");
}

void help_print(const struct command *command)
{
    if (command == NULL) {
        print_overview();
        return;
    }
    printf("Usage: picket %s [options]%s\n\n", command->name, operands_synopsis(command->operands));
    printf("%c%s.\n%s\nOptions:\n", command->summary[0] - 'a' + 'A', command->summary + 1,
           command->details);
    for (const struct flag *flag = cli_flags; flag->name != NULL; flag++) {
        if ((flag->commands & command->id) != 0 && flag->help != NULL && flag->variable == NULL)
            print_flag(flag);
    }
    printf("\nExamples:\n%s\nFor --server, --user and TLS, see picket --help.\n",
           command->examples);
}

struct nearest {
    struct text word;
    const char *best;
    size_t cost;
};

/*
 * More than two slips, or slips in most of a word, make it another word. Of two that are equally
 * near, the one with the same first letter is meant.
 */
static void nearest_consider(struct nearest *nearest, const char *known)
{
    struct text word = nearest->word;
    bool is_start = word.size > 0 && strncasecmp(word.data, known, word.size) == 0;
    size_t distance = is_start ? 1 : typo_distance(word, text_of(known));

    if (!is_start && (distance > 2 || 2 * distance > word.size))
        return;

    size_t cost = 2 * distance + (strncasecmp(word.data, known, 1) != 0);

    if (nearest->best == NULL || cost < nearest->cost)
        *nearest = (struct nearest){word, known, cost};
}

void unknown_command(const struct options *options, const char *word)
{
    struct nearest nearest = {.word = text_of(word)};
    const char *meant = NULL;
    char padded[32];

    (void)snprintf(padded, sizeof padded, " %s ", word);
    for (const struct command *command = cli_commands; command->name != NULL; command++) {
        nearest_consider(&nearest, command->name);
        if (strcasestr(command->synonyms, padded) != NULL)
            meant = command->name;
    }
    if (meant == NULL)
        meant = nearest.best;
    if (meant == NULL)
        usage_error(options, "there is no command \"%s\"", word);
    usage_error(options, "there is no command \"%s\"; did you mean %s?", word, meant);
}

void unknown_flag(const struct options *options, const char *word)
{
    struct text spelling = {word, strcspn(word, "=")};
    size_t dashes = strspn(word, "-");
    struct nearest nearest = {.word = {word + dashes, spelling.size - dashes}};

    for (const struct flag *flag = cli_flags; flag->name != NULL; flag++) {
        if (options->command != NULL && (flag->commands & options->command->id) == 0)
            continue;
        if (dashes == 2 && text_equal(nearest.word, text_of(flag->name)))
            usage_error(options, "--%s takes no value", flag->name);
        nearest_consider(&nearest, flag->name);
    }
    if (nearest.best != NULL && nearest.word.size > 1)
        usage_error(options, "there is no option %.*s; did you mean --%s?", TEXT_ARGS(spelling),
                    nearest.best);
    usage_error(options, "there is no option %.*s", TEXT_ARGS(spelling));
}
