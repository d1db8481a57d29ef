/* Requests and replies as lines of the protocol. */
#include "history.h"

static const char *const verbs[] = {
    [VERB_ACQUIRE] = " ACQUIRE", [VERB_RENEW] = " RENEW",   [VERB_RELEASE] = " RELEASE",
    [VERB_CHECK] = " CHECK",     [VERB_CANCEL] = " CANCEL", [VERB_REVOKE] = " REVOKE",
    [VERB_RESUME] = " RESUME",   [VERB_INIT] = " INIT",     [VERB_RECLAIM] = " RECLAIM",
    [VERB_WATCH] = " WATCH",
};

static char *add_number(char *end, const char *label, uint64_t number)
{
    char space[NUMBER_DIGITS_MAX];
    struct text digits = text_from_number(space, number);

    return mempcpy(stpcpy(end, label), digits.data, digits.size);
}

static char *add_duration(char *end, const char *label, duration time)
{
    if (time == 0)
        return end;
    if (time == FOREVER)
        return stpcpy(stpcpy(end, label), "forever");
    return stpcpy(add_number(end, label, (uint64_t)(time / MILLISECOND)), "ms");
}

/* Any of a lease's names addresses it. */
static char *add_name(char *end, const struct attempt *attempt, unsigned choice)
{
    if (attempt->name_count == 0)
        return add_number(end, " own", attempt->number);
    return add_number(end, " lock", attempt->names[choice % attempt->name_count]);
}

static char *add_owner(char *end, const struct request *request)
{
    end = add_number(end, " owner=a", request->attempt->number);
    return request->label > 0 ? add_number(end, ".", request->label) : end;
}

/* What ACQUIRE and RECLAIM both say of a lease. */
static char *add_terms(char *end, const struct request *request)
{
    const struct attempt *attempt = request->attempt;
    const struct grant *reclaimed = request->verb == VERB_RECLAIM ? request->grant : NULL;

    end = add_name(end, attempt, 0);
    if (reclaimed != NULL)
        end = add_number(end, " ", reclaimed->token);
    for (unsigned i = 1; i < attempt->name_count; i++)
        end = add_number(end, " and=lock", attempt->names[i]);
    end = add_owner(end, request);
    if (request->holding != NULL)
        end = add_number(end, " holding=", request->holding->token);
    if (reclaimed == NULL)
        end = add_duration(end, " pin=", attempt->pin);
    end = add_duration(end, " min_hold=", reclaimed ? request->min_hold : attempt->min_hold);
    if (attempt->has_id)
        end = add_number(end, " id=0123456789abcde", attempt->number);
    if (attempt->kind == LOCK_SHARED)
        end = stpcpy(end, " shared=yes");
    if (attempt->kind == LOCK_SEMAPHORE)
        end = add_number(end, " limit=", attempt->limit);
    if (attempt->kind == LOCK_SEMAPHORE && reclaimed != NULL)
        end = add_number(end, " slot=", reclaimed->slot);
    return add_duration(end, " max_hold=", reclaimed ? request->max_hold : attempt->max_hold);
}

struct text request_spell(const struct request *request, char space[REQUEST_LINE_MAX])
{
    char *end = stpcpy(add_number(space, "@", request->tag), verbs[request->verb]);

    if (request->verb == VERB_ACQUIRE || request->verb == VERB_RECLAIM)
        end = add_terms(end, request);
    else if (request->verb == VERB_CANCEL)
        end = add_number(end, " ", request->cancel_tag);
    else if (request->verb == VERB_WATCH)
        end = add_number(end, " lock", request->name);
    else if (request->grant != NULL)
        end = add_number(add_name(end, request->attempt, request->tag),
                         request->verb == VERB_REVOKE ? " token=" : " ", request->grant->token);
    if (request->verb == VERB_RENEW && request->label > 0)
        end = add_owner(end, request);
    if (request->version.size > 0)
        end = mempcpy(stpcpy(end, " version="), request->version.data, request->version.size);
    if (request->has_pin)
        end = request->pin > 0 ? add_duration(end, " pin=", request->pin) : stpcpy(end, " pin=0");
    end = add_duration(end, " ttl=", request->ttl);
    end = add_duration(end, " wait=", request->wait);
    end = add_duration(end, " keep=", request->keep);
    end = stpcpy(end, request->at_once ? " now=yes\n" : "\n");
    return (struct text){space, (size_t)(end - space)};
}

/* Reads the number that follows `label`, if `word` starts with it. */
static bool labelled(struct text word, struct text label, uint64_t *number)
{
    return text_starts_with(word, label) &&
           text_to_number((struct text){word.data + label.size, word.size - label.size}, number);
}

unsigned owner_parse(struct text owner, unsigned *label)
{
    uint64_t number = 0, suffix = 0;

    if (!labelled(text_cut(&owner, '.'), TEXT("a"), &number) ||
        (owner.size > 0 && !text_to_number(owner, &suffix)))
        return 0;
    *label = (unsigned)suffix;
    return (unsigned)number;
}

/* Reads `a1 -> a2 -> a1"`, and leaves out the last. */
static void parse_owners(struct text owners, struct reply *reply)
{
    unsigned label;

    while (reply->cycle_length < CYCLE_MAX) {
        unsigned number = owner_parse(text_cut(&owners, ' '), &label);

        if (!text_equal(text_cut(&owners, ' '), TEXT("->")))
            break;
        reply->cycle[reply->cycle_length++] = number;
    }
}

static struct text after_label(struct text text, struct text label)
{
    return (struct text){text.data + label.size, text.size - label.size};
}

static void parse_field(struct text word, struct reply *reply)
{
    uint64_t number;
    unsigned label;

    if (text_to_number(word, &number))
        reply->token = number;
    else if (labelled(word, TEXT("ttl_ms="), &number))
        reply->ttl = (duration)number * MILLISECOND;
    else if (labelled(word, TEXT("waited_ms="), &number))
        reply->waited = (duration)number * MILLISECOND;
    else if (labelled(word, TEXT("slot="), &number))
        reply->slot = (unsigned)number;
    else if (labelled(word, TEXT("waiters="), &number))
        reply->waiters = (unsigned)number;
    else if (labelled(word, TEXT("pin_ms="), &number))
        reply->pin = (duration)number * MILLISECOND;
    else if (text_starts_with(word, TEXT("owner=")))
        reply->owner = owner_parse(after_label(word, TEXT("owner=")), &label);
    else if (text_equal(word, TEXT("reason=deadlock")))
        reply->deadlocked = true;
    else if (text_equal(word, TEXT("reason=cancelled")))
        reply->cancelled = true;
}

static bool parse_error(struct text rest, struct reply *reply)
{
    struct text code = text_cut(&rest, ' ');
    uint64_t leader = 0;

    reply->no_memory = memmem(rest.data, rest.size, "memory", strlen("memory")) != NULL;
    reply->over_quota = memmem(rest.data, rest.size, "max_leases", strlen("max_leases")) != NULL;
    if (text_equal(code, TEXT("UNAVAILABLE"))) {
        reply->in_grace = text_starts_with(rest, TEXT("reason=grace "));
        reply->kind = REPLY_UNAVAILABLE;
        return true;
    }
    if (text_equal(code, TEXT("NOTLEADER"))) {
        bool named = labelled(text_cut(&rest, ':'), TEXT("daemon"), &leader);

        reply->kind = REPLY_NOT_LEADER;
        reply->leader = (unsigned)leader;
        return named;
    }
    reply->kind = REPLY_REFUSED;
    return text_equal(code, TEXT("CONFLICT")) || text_equal(code, TEXT("LIMIT"));
}

bool reply_parse(struct text line, struct reply *reply)
{
    uint64_t tag;

    if (!labelled(text_cut(&line, ' '), TEXT("@"), &tag))
        return false;
    *reply = (struct reply){.tag = (unsigned)tag};

    struct text status = text_cut(&line, ' ');

    if (text_equal(status, TEXT("ERR")))
        return parse_error(line, reply);
    if (text_equal(status, TEXT("BUSY")))
        reply->kind = REPLY_BUSY;
    else if (text_equal(status, TEXT("LOST")))
        reply->kind = REPLY_LOST;
    else if (!text_equal(status, TEXT("OK")))
        return false;
    if (text_starts_with(line, TEXT("{"))) {
        reply->report = line;
        return true;
    }
    while (line.size > 0) {
        if (text_starts_with(line, TEXT("owners=\"")))
            parse_owners(after_label(line, TEXT("owners=\"")), reply);
        parse_field(text_cut(&line, ' '), reply);
    }
    return true;
}
