#include "history.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/fixture.h"

struct history *history_map(const char *path, size_t capacity)
{
    off_t size = (off_t)(sizeof(struct history) + capacity * sizeof(struct operation));
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct history *history;

    if (file < 0 || (capacity > 0 && ftruncate(file, size) < 0))
        fixture_fail("cannot create %s: %s", path, strerror(errno));
    history =
        mmap(NULL, (size_t)lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (history == MAP_FAILED)
        fixture_fail("cannot map %s: %s", path, strerror(errno));
    (void)close(file);
    if (capacity > 0)
        history->capacity = capacity;
    return history;
}

struct operation *history_add(struct history *history)
{
    size_t index = history->count++;

    if (index >= history->capacity)
        fixture_fail("the history is full");
    return &history->operations[index];
}

void operation_print(const struct operation *operation, FILE *out)
{
    static const char *const verdicts[] = {"unknown", "granted", "busy", "error"};
    const struct {
        const char *label;
        mono_time time;
    } times[] = {
        {"asked", operation->asked_at},        {"answered", operation->answered_at},
        {"safe_until", operation->safe_until}, {"releasing", operation->releasing_at},
        {"released", operation->released_at},  {"lost", operation->lost_at},
        {"alive", operation->alive_at},        {"fenced", operation->fenced_at},
    };

    (void)fprintf(out, "  client=%d names=%#x%s %s token=%" PRIu64 " slot=%d", operation->client,
                  operation->names, operation->shared ? " shared" : "",
                  verdicts[operation->verdict], operation->token, operation->slot);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (times[i].time != 0)
            (void)fprintf(out, " %s=%.4f", times[i].label, (double)times[i].time / SECOND);
    (void)fputc('\n', out);
}

/*
 * A resource is one word: the counter, below the number of the operation that stamped it. Stores
 * `*value` if `writes`, and otherwise loads it.
 */
static bool stamp(struct history *history, size_t resource, const struct operation *holder,
                  uint32_t *value, bool writes)
{
    uint64_t number = (uint64_t)(holder - history->operations) + 1;
    uint64_t word = history->store[resource];

    do {
        if (word >> 32 != 0 && history->operations[(word >> 32) - 1].token > holder->token)
            return false;
        if (!writes)
            *value = (uint32_t)word;
    } while (
        !atomic_compare_exchange_weak(&history->store[resource], &word, number << 32 | *value));
    return true;
}

bool fenced_read(struct history *history, size_t resource, const struct operation *holder,
                 uint32_t *value)
{
    return stamp(history, resource, holder, value, false);
}

bool fenced_write(struct history *history, size_t resource, const struct operation *holder,
                  uint32_t value)
{
    return stamp(history, resource, holder, &value, true);
}
