#include "client/failure.h"

#include <stdarg.h>
#include <stdio.h>

#include "protocol/names.h"

#define CYCLE_SIZE 2048
#define OWNERS_SIZE 1024

static _Thread_local struct {
    struct picket_failure shown;
    char message[MESSAGE_SIZE];
    char owner[OWNER_MAX + 1];
    char cycle[CYCLE_SIZE];
    char owners[OWNERS_SIZE];
} latest;

const struct picket_failure *picket_last_failure(void)
{
    latest.shown.message = latest.message;
    latest.shown.owner = latest.owner;
    latest.shown.cycle = latest.cycle;
    latest.shown.owners = latest.owners;
    if (latest.shown.reason == NULL)
        latest.shown.reason = "";
    return &latest.shown;
}

enum picket_result failure_set(enum picket_result result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(latest.message, sizeof latest.message, format, arguments);
    va_end(arguments);
    make_printable(latest.message);
    latest.owner[0] = latest.cycle[0] = latest.owners[0] = '\0';
    latest.shown = (struct picket_failure){.result = result};
    return picket_last_failure()->result;
}

enum picket_result failure_no_memory(void)
{
    return failure_set(PICKET_SYSTEM, "out of memory");
}

enum picket_result failure_lost(const char *reason)
{
    (void)failure_set(PICKET_LOST, "the lease is lost (%s)", reason);
    latest.shown.reason = reason;
    return PICKET_LOST;
}

enum picket_result failure_from_answer(const struct answer *answer)
{
    if (answer->result == PICKET_OK)
        return PICKET_OK;
    if (answer->result == PICKET_LOST)
        return failure_lost(answer->reason);
    if (answer->result != PICKET_BUSY)
        (void)failure_set(answer->result, "%s", answer->message);
    else if (answer->owner[0] != '\0')
        (void)failure_set(PICKET_BUSY, "the lock is held by %s", answer->owner);
    else
        (void)failure_set(PICKET_BUSY, "the lock is busy");
    (void)text_copy(latest.owner, sizeof latest.owner, text_of(answer->owner));
    make_printable(latest.owner);
    latest.shown.reason = answer->reason == REASON_GRACE ? REASON_GRACE : "";
    latest.shown.ttl_ms = answer->ttl_ms;
    latest.shown.waiters = answer->waiters;
    latest.shown.retry_ms = answer->retry_ms;
    return answer->result;
}

enum picket_result failure_deadlock(const struct answer *answer, const char *fields)
{
    (void)failure_from_answer(answer);
    answer_copy_field(text_of(fields), "cycle", latest.cycle, sizeof latest.cycle);
    answer_copy_field(text_of(fields), "owners", latest.owners, sizeof latest.owners);
    (void)snprintf(latest.message, sizeof latest.message, "deadlock: %.480s%s%.260s", latest.cycle,
                   latest.owners[0] != '\0' ? ", held by " : "", latest.owners);
    make_printable(latest.cycle);
    make_printable(latest.owners);
    make_printable(latest.message);
    latest.shown.reason = "deadlock";
    return PICKET_DEADLOCK;
}

bool argument_accept(const char *what, const char *fault)
{
    if (fault != NULL)
        (void)failure_set(PICKET_INVALID, "%s %s", what, fault);
    return fault == NULL;
}

bool argument_name(const char *name)
{
    return argument_accept("the lock's name",
                           name != NULL ? lock_name_fault(text_of(name)) : "is NULL");
}

bool argument_owner(const char *owner)
{
    return owner == NULL || argument_accept("the owner", owner_fault(text_of(owner)));
}

bool argument_lease(const char *name, token fence)
{
    return argument_name(name) && argument_accept("the token", fence == 0 ? "is zero" : NULL);
}

bool argument_renewal(const struct picket_renew_options *options)
{
    return argument_duration("ttl_ms", options->ttl_ms) &&
           argument_duration("pin_ms", options->pin_ms) && argument_owner(options->owner) &&
           argument_accept("unpin",
                           options->unpin && options->pin_ms > 0 ? "cannot go with pin_ms" : NULL);
}

bool argument_duration(const char *what, int64_t ms)
{
    return argument_accept(what, ms < 0 ? "is negative" : NULL) &&
           argument_accept(what, ms > DURATION_MAX / MILLISECOND ? "is longer than a year" : NULL);
}

bool argument_wait(const char *what, int64_t ms, duration *value)
{
    if (ms != PICKET_FOREVER && !argument_duration(what, ms))
        return false;
    *value = ms == PICKET_FOREVER ? FOREVER : ms * MILLISECOND;
    return true;
}

bool argument_options(void *ours, size_t our_size, const void *theirs, size_t their_size)
{
    memset(ours, 0, our_size);
    if (theirs == NULL)
        return true;
    for (size_t i = our_size; i < their_size; i++)
        if (((const char *)theirs)[i] != 0)
            return argument_accept("an option", "needs a libpicket newer than " PICKET_VERSION);
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    return true;
}
