#include "service/request.h"

#include "protocol/names.h"
#include "protocol/values.h"
#include "service/answer.h"
#include "service/state.h"

static const struct {
    const char *key;
    unsigned option; /* of several, a command has one at most */
} options[] = {
    {"ttl", OPTION_TTL | OPTION_OLD_TTL},
    {"wait", OPTION_WAIT},
    {"owner", OPTION_OWNER},
    {"id", OPTION_ID},
    {"keep", OPTION_KEEP},
    {"max_hold", OPTION_MAX_HOLD},
    {"shared", OPTION_SHARED},
    {"limit", OPTION_LIMIT},
    {"and", OPTION_AND},
    {"token", OPTION_TOKEN},
    {"now", OPTION_NOW},
    {"prefix", OPTION_PREFIX},
    {"cursor", OPTION_CURSOR},
    {"count", OPTION_COUNT},
    {"slot", OPTION_SLOT},
};

/* One `key=value`. */
struct argument {
    struct reply *reply;
    struct text word;
    struct text value;
};

bool request_misused(const struct request *request, const char *why)
{
    return answer_error(request->reply, ERROR_SYNTAX, "%s; usage: %s", why, request->syntax->usage);
}

static bool refuse(const struct argument *argument, const char *fault)
{
    return answer_error(argument->reply, ERROR_SYNTAX, "%.*s %s", EXCERPT(argument->word), fault);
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

static bool read_ttl(const struct argument *argument, duration *ttl, duration max_ttl)
{
    char space[DURATION_TEXT_SIZE];

    if (!read_length(argument, ttl))
        return false;
    return *ttl <= max_ttl ||
           answer_error(argument->reply, ERROR_LIMIT,
                        "%.*s is above lease.max_ttl, which is %s: to hold a lock longer, RENEW it",
                        EXCERPT(argument->word), duration_format(space, max_ttl));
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
           answer_error(argument->reply, ERROR_LIMIT, "a semaphore has at most %d slots",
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

static bool read_cursor(const struct argument *argument, table_cursor *cursor)
{
    uint64_t number;

    if (!text_to_number(argument->value, &number) || number > UINT32_MAX)
        return refuse(argument, "is not a cursor: pass the one from the last page, or 0 to begin");
    *cursor = (table_cursor)number;
    return true;
}

static bool read_token(const struct argument *argument, token *value)
{
    return text_to_number(argument->value, value) ||
           refuse(argument, "is not a token: pass the number that ACQUIRE returned");
}

static bool accept_text(struct reply *reply, const char *what, const char *fault, bool too_long)
{
    return fault == NULL ||
           answer_error(reply, too_long ? ERROR_LIMIT : ERROR_SYNTAX, "the %s %s", what, fault);
}

static bool add_name(struct request *request, struct text name)
{
    if (!accept_text(request->reply, "name", lock_name_fault(name), name.size > LOCK_NAME_MAX))
        return false;
    for (size_t i = 0; i < request->name_count; i++) {
        if (text_equal(request->names[i], name))
            return true;
    }
    if (request->name_count == LEASE_NAMES_MAX)
        return answer_error(request->reply, ERROR_LIMIT, "a lease has at most %d names",
                            LEASE_NAMES_MAX);
    request->names[request->name_count++] = name;
    return true;
}

static bool read_option(struct request *request, enum option option,
                        const struct argument *argument)
{
    struct text value = argument->value;

    switch (option) {
    case OPTION_TTL:
        return read_ttl(argument, &request->ttl, request->service->max_ttl);
    case OPTION_OLD_TTL:
        return read_length(argument, &request->ttl);
    case OPTION_SLOT:
        return read_slot(argument, &request->slot);
    case OPTION_WAIT:
        return read_wait(argument, &request->wait);
    case OPTION_OWNER:
        request->owner = value;
        return accept_text(request->reply, "owner", owner_fault(value), value.size > OWNER_MAX);
    case OPTION_ID:
        request->id = value;
        return accept_text(request->reply, "id", request_id_fault(value), false);
    case OPTION_KEEP:
        return read_duration(argument, &request->keep);
    case OPTION_MAX_HOLD:
        return read_length(argument, &request->max_hold);
    case OPTION_SHARED:
        return read_yes_no(argument, &request->shared);
    case OPTION_LIMIT:
        return read_limit(argument, &request->limit);
    case OPTION_AND:
        return add_name(request, value);
    case OPTION_TOKEN:
        return read_token(argument, &request->token);
    case OPTION_NOW:
        return read_yes_no(argument, &request->at_once);
    case OPTION_PREFIX:
        request->prefix = value;
        return true;
    case OPTION_CURSOR:
        return read_cursor(argument, &request->cursor);
    case OPTION_COUNT:
        return read_count(argument, &request->count);
    }
    return false;
}

/* Zero if the command has no such option. */
static unsigned find_option(const struct request *request, struct text key)
{
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (word_is(key, options[i].key))
            return options[i].option & request->syntax->options;
    }
    return 0;
}

/* Guesses what a word without `=` was meant to be. */
static bool refuse_bare_word(const struct request *request, struct text word)
{
    unsigned allowed = request->syntax->options;
    char fault[DURATION_FAULT_SIZE];
    duration time;
    uint64_t number;
    bool is_number = text_to_number(word, &number);
    const char *key = NULL;
    const char *suffix = "";

    if (find_option(request, word) != 0)
        return answer_error(request->reply, ERROR_SYNTAX,
                            "%.*s needs = and a value, with no space between; usage: %s",
                            EXCERPT(word), request->syntax->usage);
    if (is_number && (allowed & OPTION_TOKEN)) {
        key = "token";
    } else if (allowed & (OPTION_TTL | OPTION_OLD_TTL | OPTION_WAIT) &&
               (is_number || duration_parse(word, &time, fault))) {
        key = allowed & (OPTION_TTL | OPTION_OLD_TTL) ? "ttl" : "wait";
        suffix = is_number ? "s" : "";
    } else if ((allowed & OPTION_WAIT) && word_is(word, "forever")) {
        key = "wait";
    } else if (allowed & OPTION_PREFIX) {
        key = "prefix";
    }
    if (key != NULL)
        return answer_error(request->reply, ERROR_SYNTAX,
                            "options are key=value: did you mean %s=%.*s%s?", key, EXCERPT(word),
                            suffix);
    return answer_error(request->reply, ERROR_SYNTAX, "unexpected \"%.*s\"%s; usage: %s",
                        EXCERPT(word),
                        request->name_count > 0 ? ": a name with spaces needs double quotes" : "",
                        request->syntax->usage);
}

static bool read_word(struct request *request, struct text word)
{
    struct argument argument = {.reply = request->reply, .word = word};
    struct text key;

    if (!word_split(word, &key, &argument.value))
        return refuse_bare_word(request, word);

    unsigned option = find_option(request, key);

    if (option == 0)
        return answer_error(request->reply, ERROR_SYNTAX, "unknown option \"%.*s\"; usage: %s",
                            EXCERPT(key), request->syntax->usage);
    if ((request->given & option) && option != OPTION_AND)
        return answer_error(request->reply, ERROR_SYNTAX, "%.*s= is given twice", EXCERPT(key));
    request->given |= option;
    return read_option(request, (enum option)option, &argument);
}

bool request_parse(struct request *request)
{
    enum positionals positionals = request->syntax->positionals;
    const struct text *word = request->words;
    const struct text *end = word + request->word_count;

    if (positionals == TAKES_WORDS)
        return true;
    if (positionals != TAKES_NOTHING) {
        if (word == end)
            return request_misused(request, "the lock's name is missing");
        if (!add_name(request, *word++))
            return false;
    }
    if (positionals == TAKES_NAME_AND_TOKEN) {
        if (word == end)
            return request_misused(request, "the token that ACQUIRE returned is missing");
        if (!read_token(&(struct argument){request->reply, *word, *word}, &request->token))
            return false;
        word++;
    }
    for (; word < end; word++) {
        if (!read_word(request, *word))
            return false;
    }
    if (request->limit > 0 && (request->shared || (request->given & OPTION_AND)))
        return answer_error(request->reply, ERROR_SYNTAX,
                            "limit= does not combine with shared=yes or and=");
    if ((request->syntax->options & OPTION_SLOT) &&
        (request->given & OPTION_SLOT ? request->slot >= request->limit : request->limit > 0))
        return answer_error(request->reply, ERROR_SYNTAX,
                            "a semaphore's lease needs both limit= and its slot=, which is below "
                            "the limit");
    return true;
}
