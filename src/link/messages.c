#include "link/messages.h"

#include "base/memory.h"
#include "protocol/names.h"

#define LENGTH_SIZE 4
#define NUMBER_SIZE_MAX 10

static void add_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
    char *start = buffer_reserve(out, count * NUMBER_SIZE_MAX);
    char *next = start;

    if (start == NULL)
        out_of_memory();
    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i];

        for (; number >= 0x80; number >>= 7)
            *next++ = (char)(number | 0x80);
        *next++ = (char)number;
    }
    out->end += (size_t)(next - start);
}

static void add_text(struct buffer *out, struct text text)
{
    uint64_t size = text.size;

    add_numbers(out, &size, 1);
    buffer_add(out, text);
}

/* Returns where it begins, for end_message(). */
static size_t begin_message(struct buffer *out, enum message_kind kind, uint64_t subject,
                            uint64_t value)
{
    size_t start = buffer_size(out);
    const uint64_t numbers[] = {kind, subject, value};

    buffer_add(out, (struct text){"\0\0\0\0", LENGTH_SIZE});
    add_numbers(out, numbers, COUNT_OF(numbers));
    return start;
}

static void end_message(struct buffer *out, size_t start)
{
    size_t length = buffer_size(out) - start - LENGTH_SIZE;

    if (out->failed)
        out_of_memory();
    for (size_t i = 0; i < LENGTH_SIZE; i++)
        out->data[out->start + start + i] = (char)(length >> (8 * i));
}

void message_write(struct buffer *out, enum message_kind kind, uint64_t subject, uint64_t value)
{
    end_message(out, begin_message(out, kind, subject, value));
}

static uint64_t take_number(struct message *message, uint64_t most)
{
    struct text *rest = &message->rest;
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        unsigned char byte = (unsigned char)*rest->data++;

        rest->size--;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80 && number <= most)
            return number;
        if (byte < 0x80)
            break;
    }
    message->damaged = true;
    return 0;
}

static duration take_time(struct message *message, duration most)
{
    return (duration)take_number(message, (uint64_t)most);
}

static struct text take_text(struct message *message, size_t most)
{
    size_t size = take_number(message, most);

    if (size > message->rest.size) {
        message->damaged = true;
        size = 0;
    }

    struct text text = {message->rest.data, size};

    message->rest = (struct text){text.data + size, message->rest.size - size};
    return text;
}

static struct text take_label(struct message *message, size_t most)
{
    struct text label = take_text(message, most);

    message->damaged |= label.size > 0 && label_fault(label) != NULL;
    return label;
}

bool message_read(struct text input, struct message *message)
{
    size_t length = 0;

    if (input.size < LENGTH_SIZE)
        return false;
    for (size_t i = 0; i < LENGTH_SIZE; i++)
        length |= (size_t)(unsigned char)input.data[i] << (8 * i);
    *message = (struct message){.damaged = length > MESSAGE_SIZE_MAX};
    if (message->damaged || input.size < LENGTH_SIZE + length)
        return message->damaged;
    message->size = LENGTH_SIZE + length;
    message->rest = (struct text){input.data + LENGTH_SIZE, length};
    message->kind = take_number(message, UINT64_MAX);
    message->subject = take_number(message, UINT64_MAX);
    message->value = take_number(message, UINT64_MAX);
    return true;
}

void message_write_account(struct buffer *out, const struct account *account)
{
    size_t start = begin_message(out, MESSAGE_ACCOUNT, account->prefix_count, account->admin);

    add_text(out, account->name);
    for (size_t i = 0; i < account->prefix_count; i++)
        add_text(out, account->prefixes[i]);
    add_numbers(out, (uint64_t[]){account->quota.leases, account->quota.waiters}, 2);
    end_message(out, start);
}

struct account *message_read_account(struct message *message)
{
    struct text name = take_label(message, USER_NAME_MAX);
    struct text prefixes[PREFIXES_MAX];

    if (message->subject > PREFIXES_MAX)
        return NULL;
    for (size_t i = 0; i < message->subject; i++)
        prefixes[i] = take_text(message, LOCK_NAME_MAX);

    struct quota quota;

    quota.leases = take_number(message, SIZE_MAX);
    quota.waiters = take_number(message, SIZE_MAX);
    if (message->damaged)
        return NULL;

    struct account *account = account_new(name, message->value != 0, prefixes, message->subject);

    account->quota = quota;
    return account;
}

void message_write_open(struct buffer *out, uint64_t session, const char *peer)
{
    size_t start = begin_message(out, MESSAGE_OPEN, session, 0);

    add_text(out, text_of(peer));
    end_message(out, start);
}

bool message_read_peer(struct message *message, struct text *peer)
{
    *peer = take_label(message, ADDRESS_TEXT_MAX);
    return !message->damaged;
}

static uint64_t pack(const bool *flags, size_t count)
{
    uint64_t bits = 0;

    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)flags[i] << i;
    return bits;
}

static void take_flags(struct message *message, bool *const *flags, size_t count)
{
    uint64_t bits = take_number(message, UINT64_MAX);

    for (size_t i = 0; i < count; i++)
        *flags[i] = (bits >> i & 1) != 0;
}

static void add_mark(struct buffer *out, const struct queue_mark *mark)
{
    const uint64_t numbers[] = {mark->era, (uint64_t)mark->place,
                                (uint64_t)time_min(mark->seniority, DURATION_MAX)};

    add_numbers(out, numbers, COUNT_OF(numbers));
}

static void take_mark(struct message *message, struct queue_mark *mark)
{
    mark->era = take_number(message, UINT64_MAX);
    mark->place = take_time(message, FOREVER);
    mark->seniority = take_time(message, DURATION_MAX);
}

void message_write_waiting(struct buffer *out, uint64_t job, const struct request *request)
{
    size_t start = begin_message(out, MESSAGE_WAITING, job, (uint64_t)request->wait);

    add_mark(out, &request->mark);
    end_message(out, start);
}

bool message_read_waiting(struct message *message, struct request *request)
{
    take_mark(message, &request->mark);
    if (message->value > 0 && message->value <= (uint64_t)DURATION_MAX)
        request->wait = (duration)message->value;
    return !message->damaged;
}

void message_write_request(struct buffer *out, uint64_t job, uint64_t session,
                           const struct request *request)
{
    size_t start = begin_message(out, MESSAGE_REQUEST, job, session);
    const bool flags[] = {request->has_token,  request->has_keep,   request->shared,
                          request->at_once,    request->maybe_done, request->backlogged,
                          request->urgent,     request->has_pin,    request->has_owner,
                          request->has_version};
    const uint64_t numbers[] = {
        pack(flags, COUNT_OF(flags)),
        request->verb,
        request->token,
        (uint64_t)request->ttl,
        (uint64_t)request->wait,
        (uint64_t)request->keep,
        (uint64_t)request->max_hold,
        (uint64_t)time_min(request->age, DURATION_MAX),
        request->limit,
        request->slot,
        request->cursor,
        request->count,
        request->stamp,
        request->cancellation,
        (uint64_t)request->min_hold,
        (uint64_t)request->pin,
        request->version,
    };

    add_numbers(out, numbers, COUNT_OF(numbers));
    add_mark(out, &request->mark);
    add_text(out, request->names);
    add_text(out, request->owner);
    add_text(out, request->id);
    add_text(out, request->prefix);
    add_text(out, request->holding);
    add_text(out, request->contains);
    end_message(out, start);
}

static size_t names_allowed(const struct request *request)
{
    switch (request->verb) {
    case VERB_ACQUIRE:
    case VERB_RECLAIM:
        return request->limit > 0 ? 1 : LEASE_NAMES_MAX;
    case VERB_LIST:
    case VERB_TOP:
    case VERB_MEMBERS:
    case VERB_RESUME:
    case VERB_INIT:
        return 0;
    default:
        return 1;
    }
}

static bool has_valid_names(const struct request *request)
{
    struct text names[LEASE_NAMES_MAX];
    size_t count = request_names(request, names);
    size_t size = 0;

    if (count == 0)
        return names_allowed(request) == 0;
    for (size_t i = 0; i < count; i++) {
        if (lock_name_fault(names[i]) != NULL)
            return false;
        for (size_t j = 0; j < i; j++) {
            if (text_equal(names[i], names[j]))
                return false;
        }
        size += names[i].size + 1;
    }
    return count <= names_allowed(request) && size == request->names.size + 1;
}

/* What the lock table takes for granted. */
static bool is_valid(const struct request *request)
{
    return has_valid_names(request) &&
           (request->owner.size == 0 || owner_fault(request->owner) == NULL) &&
           (request->id.size == 0 ||
            (request->stamp == 0 && request_id_fault(request->id) == NULL)) &&
           (request->wait <= DURATION_MAX || request->wait == FOREVER) &&
           (request->limit == 0 || !request->shared) &&
           (request->slot == 0 || request->slot < request->limit);
}

bool message_read_request(struct message *message, struct request *request)
{
    bool *const flags[] = {&request->has_token,  &request->has_keep,   &request->shared,
                           &request->at_once,    &request->maybe_done, &request->backlogged,
                           &request->urgent,     &request->has_pin,    &request->has_owner,
                           &request->has_version};

    take_flags(message, flags, COUNT_OF(flags));
    request->verb = (enum verb)take_number(message, VERB_COUNT - 1);
    request->token = take_number(message, UINT64_MAX);
    request->ttl = take_time(message, DURATION_MAX);
    request->wait = take_time(message, FOREVER);
    request->keep = take_time(message, DURATION_MAX);
    request->max_hold = take_time(message, DURATION_MAX);
    request->age = take_time(message, DURATION_MAX);
    request->limit = (unsigned)take_number(message, SEMAPHORE_LIMIT_MAX);
    request->slot = (unsigned)take_number(message, SEMAPHORE_LIMIT_MAX);
    request->cursor = (uint32_t)take_number(message, UINT32_MAX);
    request->count = take_number(message, UINT64_MAX);
    request->stamp = (unsigned)take_number(message, STAMP_MAX);
    request->cancellation = (unsigned)take_number(message, CANCEL_ALL_FLAGS);
    request->min_hold = take_time(message, DURATION_MAX);
    request->pin = take_time(message, DURATION_MAX);
    request->version = take_number(message, UINT64_MAX);
    take_mark(message, &request->mark);
    request->names = take_text(message, MESSAGE_SIZE_MAX);
    request->owner = take_text(message, OWNER_MAX);
    request->id = take_text(message, REQUEST_ID_MAX);
    request->prefix = take_text(message, MESSAGE_SIZE_MAX);
    request->holding = take_text(message, MESSAGE_SIZE_MAX);
    request->contains = take_text(message, LOCK_NAME_MAX);
    return !message->damaged && is_valid(request);
}

void message_write_result(struct buffer *out, uint64_t job, const struct result *result)
{
    size_t start = begin_message(out, MESSAGE_RESULT, job, 0);
    const bool flags[] = {result->has_slot, result->has_reason, result->cancelled,
                          result->deadlocked};
    const uint64_t numbers[] = {
        pack(flags, COUNT_OF(flags)),
        result->kind,
        result->token,
        (uint64_t)time_max(result->ttl, 0),
        (uint64_t)time_max(result->waited, 0),
        result->waiters,
        result->slot,
        result->reason,
        result->code,
        (uint64_t)time_max(result->pin, 0),
    };

    add_numbers(out, numbers, COUNT_OF(numbers));
    add_text(out, buffer_text(&result->text));
    end_message(out, start);
}

bool message_read_result(struct message *message, struct result *result)
{
    bool *const flags[] = {&result->has_slot, &result->has_reason, &result->cancelled,
                           &result->deadlocked};

    result_reset(result, RESULT_DROPPED);
    take_flags(message, flags, COUNT_OF(flags));
    result->kind = (enum result_kind)take_number(message, RESULT_DROPPED);
    result->token = take_number(message, UINT64_MAX);
    result->ttl = take_time(message, FOREVER);
    result->waited = take_time(message, FOREVER);
    result->waiters = take_number(message, UINT64_MAX);
    result->slot = (unsigned)take_number(message, SEMAPHORE_LIMIT_MAX);
    result->reason = (enum lease_end)take_number(message, LEASE_WITHDRAWN);
    result->code = (enum error_code)take_number(message, ERROR_CODE_COUNT - 1);
    result->pin = take_time(message, FOREVER);

    struct text text = take_text(message, MESSAGE_SIZE_MAX);

    buffer_add(&result->text, text);
    if (result->text.failed)
        out_of_memory();
    return !message->damaged && memchr(text.data, '\n', text.size) == NULL &&
           memchr(text.data, '\r', text.size) == NULL;
}
