#include "front/parse.h"

#include "protocol/names.h"
#include "protocol/values.h"
#include "protocol/words.h"

static const struct {
    const char *key;
    enum option option;
} options[] = {
    {"ttl", OPTION_TTL},         {"wait", OPTION_WAIT},
    {"owner", OPTION_OWNER},     {"id", OPTION_ID},
    {"keep", OPTION_KEEP},       {"max_hold", OPTION_MAX_HOLD},
    {"shared", OPTION_SHARED},   {"limit", OPTION_LIMIT},
    {"and", OPTION_AND},         {"token", OPTION_TOKEN},
    {"now", OPTION_NOW},         {"prefix", OPTION_PREFIX},
    {"cursor", OPTION_CURSOR},   {"count", OPTION_COUNT},
    {"slot", OPTION_SLOT},       {"min_hold", OPTION_MIN_HOLD},
    {"pin", OPTION_PIN},         {"holding", OPTION_HOLDING},
    {"version", OPTION_VERSION}, {"contains", OPTION_CONTAINS},
};

#define NOT_A_LIST "is not a list of tokens: put commas between them, and no spaces"

/* One `key=value`. */
struct argument {
    struct result *error;
    struct text word;
    struct text value;
};

bool parse_misused(const struct parse *parse, const char *why)
{
    return result_error(parse->error, ERROR_SYNTAX, "%s; usage: %s", why, parse->syntax->usage);
}

static bool refuse(const struct argument *argument, const char *fault)
{
    return result_error(argument->error, ERROR_SYNTAX, "%.*s %s", EXCERPT(argument->word), fault);
}

static bool read_duration(const struct argument *argument, duration *value)
{
    char fault[DURATION_FAULT_SIZE];

    return duration_parse(argument->value, value, fault) || refuse(argument, fault);
}

static bool read_length(const struct argument *argument, duration *value)
{
    return read_duration(argument, value) &&
           (*value >= MILLISECOND || refuse(argument, "is too short: a lease lasts at least 1ms"));
}

static bool read_wait(const struct argument *argument, duration *wait)
{
    *wait = FOREVER;
    return word_is(argument->value, "forever") || read_duration(argument, wait);
}

static bool read_yes_no(const struct argument *argument, bool *value)
{
    return yes_no_parse(argument->value, value) || refuse(argument, "must be yes or no");
}

static bool read_count(const struct argument *argument, uint64_t *count)
{
    return (text_to_number(argument->value, count) && *count > 0) ||
           refuse(argument, "must be a whole number, 1 or more");
}

static bool read_limit(const struct argument *argument, unsigned *limit)
{
    uint64_t count;

    if (!read_count(argument, &count))
        return false;
    *limit = (unsigned)count;
    return count <= SEMAPHORE_LIMIT_MAX ||
           result_error(argument->error, ERROR_LIMIT, "a semaphore has at most %d slots",
                        SEMAPHORE_LIMIT_MAX);
}

static bool read_slot(const struct argument *argument, unsigned *slot)
{
    uint64_t number;

    if (!text_to_number(argument->value, &number) || number >= SEMAPHORE_LIMIT_MAX)
        return refuse(argument, "is not a slot: pass the number that ACQUIRE returned");
    *slot = (unsigned)number;
    return true;
}

static bool read_cursor(const struct argument *argument, uint32_t *cursor)
{
    uint64_t number;

    if (!text_to_number(argument->value, &number) || number > UINT32_MAX)
        return refuse(argument, "is not a cursor: pass the one from the last page, or 0 to begin");
    *cursor = (uint32_t)number;
    return true;
}

static bool read_token(const struct argument *argument, token *value)
{
    return text_to_number(argument->value, value) ||
           refuse(argument, "is not a token: pass the number that ACQUIRE returned");
}

static bool read_holding(const struct argument *argument, struct text *holding)
{
    token tokens[HOLDING_MAX];
    size_t count;

    *holding = argument->value;
    if (tokens_parse(*holding, tokens, HOLDING_MAX, &count))
        return true;
    if (count == HOLDING_MAX)
        return result_error(argument->error, ERROR_LIMIT, "holding= takes at most %d tokens",
                            HOLDING_MAX);
    return refuse(argument, NOT_A_LIST);
}

static bool read_version(const struct argument *argument, uint64_t *version)
{
    return text_to_number(argument->value, version) ||
           refuse(argument, "is not a version: pass the one from the last WATCH, or leave it out");
}

static bool accept_text(struct result *error, const char *what, const char *fault, bool too_long)
{
    return fault == NULL ||
           result_error(error, too_long ? ERROR_LIMIT : ERROR_SYNTAX, "the %s %s", what, fault);
}

static bool add_name(struct parse *parse, struct text name)
{
    if (!accept_text(parse->error, "name", lock_name_fault(name), name.size > LOCK_NAME_MAX))
        return false;
    for (size_t i = 0; i < parse->name_count; i++) {
        if (text_equal(parse->names[i], name))
            return true;
    }
    if (parse->name_count == LEASE_NAMES_MAX)
        return result_error(parse->error, ERROR_LIMIT, "a lease has at most %d names",
                            LEASE_NAMES_MAX);
    parse->names[parse->name_count++] = name;
    return true;
}

static bool read_option(struct parse *parse, enum option option, const struct argument *argument)
{
    struct text value = argument->value;

    switch (option) {
    case OPTION_TTL:
        return read_length(argument, &parse->request->ttl);
    case OPTION_SLOT:
        return read_slot(argument, &parse->request->slot);
    case OPTION_WAIT:
        return read_wait(argument, &parse->request->wait);
    case OPTION_OWNER:
        parse->request->owner = value;
        return accept_text(parse->error, "owner", owner_fault(value), value.size > OWNER_MAX);
    case OPTION_ID:
        parse->request->id = value;
        return accept_text(parse->error, "id", request_id_fault(value), false);
    case OPTION_KEEP:
        return read_duration(argument, &parse->request->keep);
    case OPTION_MAX_HOLD:
        return read_length(argument, &parse->request->max_hold);
    case OPTION_MIN_HOLD:
        return read_duration(argument, &parse->request->min_hold);
    case OPTION_PIN:
        return read_duration(argument, &parse->request->pin);
    case OPTION_HOLDING:
        return read_holding(argument, &parse->request->holding);
    case OPTION_VERSION:
        return read_version(argument, &parse->request->version);
    case OPTION_SHARED:
        return read_yes_no(argument, &parse->request->shared);
    case OPTION_LIMIT:
        return read_limit(argument, &parse->request->limit);
    case OPTION_AND:
        return add_name(parse, value);
    case OPTION_TOKEN:
        return read_token(argument, &parse->request->token);
    case OPTION_NOW:
        return read_yes_no(argument, &parse->request->at_once);
    case OPTION_PREFIX:
        parse->request->prefix = value;
        return true;
    case OPTION_CONTAINS:
        parse->request->contains = value;
        return value.size <= LOCK_NAME_MAX ||
               result_error(parse->error, ERROR_LIMIT,
                            "contains= is longer than a name can be: %d bytes", LOCK_NAME_MAX);
    case OPTION_CURSOR:
        return read_cursor(argument, &parse->request->cursor);
    case OPTION_COUNT:
        return read_count(argument, &parse->request->count);
    }
    return false;
}

/* Zero if the command has no such option. */
static unsigned find_option(const struct parse *parse, struct text key)
{
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (word_is(key, options[i].key))
            return options[i].option & parse->syntax->options;
    }
    return 0;
}

static bool has_only_tokens(struct text word)
{
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] != ',' && (word.data[i] < '0' || word.data[i] > '9'))
            return false;
    }
    return word.size > 0;
}

/* Guesses what a word without `=` was meant to be. */
static bool refuse_bare_word(const struct parse *parse, struct text word)
{
    unsigned allowed = parse->syntax->options;
    char fault[DURATION_FAULT_SIZE];
    duration time;
    uint64_t number;
    bool is_number = text_to_number(word, &number);
    const char *key = NULL;
    const char *suffix = "";

    if (find_option(parse, word) != 0)
        return result_error(parse->error, ERROR_SYNTAX,
                            "%.*s needs = and a value, with no space between; usage: %s",
                            EXCERPT(word), parse->syntax->usage);
    if (parse->latest == OPTION_HOLDING && has_only_tokens(word))
        return result_error(parse->error, ERROR_SYNTAX, "holding=%.*s %.*s " NOT_A_LIST,
                            EXCERPT(parse->request->holding), EXCERPT(word));
    if (is_number && (allowed & OPTION_TOKEN)) {
        key = "token";
    } else if (allowed & (OPTION_TTL | OPTION_WAIT) &&
               (is_number || duration_parse(word, &time, fault))) {
        key = allowed & OPTION_TTL ? "ttl" : "wait";
        suffix = is_number ? "s" : "";
    } else if ((allowed & OPTION_WAIT) && word_is(word, "forever")) {
        key = "wait";
    } else if (allowed & OPTION_PREFIX) {
        key = "prefix";
    }
    if (key != NULL)
        return result_error(parse->error, ERROR_SYNTAX,
                            "options are key=value: did you mean %s=%.*s%s?", key, EXCERPT(word),
                            suffix);
    return result_error(parse->error, ERROR_SYNTAX, "unexpected \"%.*s\"%s; usage: %s",
                        EXCERPT(word),
                        parse->name_count > 0 ? ": a name with spaces needs double quotes" : "",
                        parse->syntax->usage);
}

static bool read_word(struct parse *parse, struct text word)
{
    struct argument argument = {.error = parse->error, .word = word};
    struct text key;

    if (!word_split(word, &key, &argument.value))
        return refuse_bare_word(parse, word);

    unsigned option = find_option(parse, key);

    if (option == 0)
        return result_error(parse->error, ERROR_SYNTAX, "unknown option \"%.*s\"; usage: %s",
                            EXCERPT(key), parse->syntax->usage);
    if ((parse->given & option) && option != OPTION_AND)
        return result_error(parse->error, ERROR_SYNTAX, "%.*s= is given twice", EXCERPT(key));
    parse->given |= option;
    parse->latest = option;
    return read_option(parse, (enum option)option, &argument);
}

bool parse_request(struct parse *parse)
{
    enum positionals positionals = parse->syntax->positionals;
    const struct text *word = parse->words;
    const struct text *end = word + parse->word_count;

    if (positionals == TAKES_WORDS)
        return true;
    if (positionals != TAKES_NOTHING) {
        if (word == end)
            return parse_misused(parse, "the lock's name is missing");
        if (!add_name(parse, *word++))
            return false;
    }
    if (positionals == TAKES_NAME_AND_TOKEN) {
        if (word == end)
            return parse_misused(parse, "the token that ACQUIRE returned is missing");
        if (!read_token(&(struct argument){parse->error, *word, *word}, &parse->request->token))
            return false;
        word++;
    }
    for (; word < end; word++) {
        if (!read_word(parse, *word))
            return false;
    }
    parse->request->has_keep = (parse->given & OPTION_KEEP) != 0;
    parse->request->has_pin = (parse->given & OPTION_PIN) != 0;
    parse->request->has_owner = (parse->given & OPTION_OWNER) != 0;
    parse->request->has_version = (parse->given & OPTION_VERSION) != 0;
    parse->request->has_token =
        positionals == TAKES_NAME_AND_TOKEN || (parse->given & OPTION_TOKEN);
    if (parse->request->limit > 0 && (parse->request->shared || (parse->given & OPTION_AND)))
        return result_error(parse->error, ERROR_SYNTAX,
                            "limit= does not combine with shared=yes or and=");
    if ((parse->syntax->options & OPTION_SLOT) &&
        (parse->given & OPTION_SLOT ? parse->request->slot >= parse->request->limit
                                    : parse->request->limit > 0))
        return result_error(parse->error, ERROR_SYNTAX,
                            "a semaphore's lease needs both limit= and its slot=, which is below "
                            "the limit");
    return true;
}

struct text parse_join_names(const struct parse *parse, char *space)
{
    size_t size = 0;

    if (parse->name_count <= 1)
        return parse->name_count == 1 ? parse->names[0] : TEXT("");
    for (size_t i = 0; i < parse->name_count; i++) {
        memcpy(space + size, parse->names[i].data, parse->names[i].size);
        size += parse->names[i].size;
        space[size++] = NAME_SEPARATOR;
    }
    return (struct text){space, size - 1};
}
