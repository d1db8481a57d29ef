#include "dataset.h"

#include <ctype.h>

#include "run.h"

const struct dataset empty_dataset = {0};

/* FNV-1a, never zero, so that a hash can serve as a cursor. */
static uint32_t hash_name(struct text name)
{
    uint32_t hash = 2166136261U;

    for (size_t i = 0; i < name.size; i++)
        hash = (hash ^ (unsigned char)name.data[i]) * 16777619U;
    return hash | 1;
}

static size_t first_at_or_above(const struct dataset *dataset, uint64_t hash)
{
    size_t low = 0;
    size_t high = dataset->field_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (dataset->fields[middle]->hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Stores where the field is, or would go. */
static bool locate(const struct dataset *dataset, struct text name, size_t *place)
{
    uint32_t hash = hash_name(name);

    for (*place = first_at_or_above(dataset, hash);
         *place < dataset->field_count && dataset->fields[*place]->hash == hash; ++*place)
        if (text_equal(dataset->fields[*place]->name, name))
            return true;
    return false;
}

struct text dataset_get(const struct dataset *dataset, struct text name)
{
    size_t place;

    return locate(dataset, name, &place) ? dataset->fields[place]->value : TEXT("");
}

struct store_head dataset_head(const struct dataset *dataset)
{
    return (struct store_head){
        .counter = dataset->counter,
        .format = dataset_get(dataset, TEXT(FIELD_FORMAT)),
        .position = dataset_get(dataset, TEXT(FIELD_POSITION)),
        .leader = dataset_get(dataset, TEXT(FIELD_LEADER)),
        .roster = dataset_get(dataset, TEXT(FIELD_ROSTER)),
    };
}

bool call_writes(const struct store_call *call)
{
    return call->increment > 0 || call->wipe || call->write_count > 0 || call->delete_count > 0;
}

static bool field_matches(const struct dataset *dataset, struct text name, struct guard guard)
{
    return !guard.checked || text_equal(dataset_get(dataset, name), guard.value);
}

bool dataset_admits(const struct dataset *dataset, const struct store_call *call)
{
    return field_matches(dataset, TEXT(FIELD_POSITION), call->position) &&
           field_matches(dataset, TEXT(FIELD_ROSTER), call->roster) &&
           (!call->counter.checked || text_equal(dataset->counter, call->counter.value));
}

static struct dataset *successor(const struct dataset *dataset)
{
    struct dataset *next = run_allocate(sizeof *next);

    *next = *dataset;
    next->parent = dataset;
    next->offset++;
    return next;
}

static void increment(struct dataset *dataset, uint64_t amount)
{
    char space[NUMBER_DIGITS_MAX];
    uint64_t value = 0;

    if (dataset->counter.size > 0 && !text_to_number(dataset->counter, &value))
        violation("model", "the counter is not a number");
    dataset->counter = run_copy(text_from_number(space, value + amount));
}

static void set_field(struct dataset *dataset, struct text name, struct text value)
{
    struct entry *field = run_allocate(sizeof *field);
    size_t place;

    *field = (struct entry){hash_name(name), name, value};
    if (!locate(dataset, name, &place))
        memmove(dataset->fields + place + 1, dataset->fields + place,
                (dataset->field_count++ - place) * sizeof(struct entry *));
    else
        dataset->bytes -= name.size + dataset->fields[place]->value.size;
    dataset->fields[place] = field;
    dataset->bytes += name.size + value.size;
}

static void delete_field(struct dataset *dataset, struct text name)
{
    size_t place;

    if (!locate(dataset, name, &place))
        return;
    dataset->bytes -= name.size + dataset->fields[place]->value.size;
    memmove(dataset->fields + place, dataset->fields + place + 1,
            (--dataset->field_count - place) * sizeof(struct entry *));
}

struct dataset *dataset_write(const struct dataset *dataset, const struct store_call *call)
{
    struct dataset *next = successor(dataset);

    if (call->increment > 0 || call->wipe)
        increment(next, call->increment);
    if (call->wipe)
        next->field_count = next->bytes = 0;
    next->fields =
        run_allocate((next->field_count + call->write_count / 2) * sizeof(struct entry *));
    if (next->field_count > 0)
        memcpy(next->fields, dataset->fields, next->field_count * sizeof(struct entry *));
    for (size_t i = 0; i < call->write_count; i += 2)
        set_field(next, call->writes[i], call->writes[i + 1]);
    for (size_t i = 0; i < call->delete_count; i++)
        delete_field(next, call->deletes[i]);
    return next;
}

static struct text entry_at(const struct dataset *dataset, uint64_t number)
{
    char name[sizeof FIELD_ENTRY + NUMBER_DIGITS_MAX] = FIELD_ENTRY;
    char space[NUMBER_DIGITS_MAX];
    struct text digits = text_from_number(space, number);

    memcpy(name + strlen(FIELD_ENTRY), digits.data, digits.size);
    return dataset_get(dataset, (struct text){name, strlen(FIELD_ENTRY) + digits.size});
}

static void read_log(const struct dataset *dataset, uint64_t from, struct call_reply *reply)
{
    struct text entries[READ_ENTRIES_MAX];
    size_t found = 0;

    for (size_t bytes = 0; found < READ_ENTRIES_MAX && bytes < READ_BYTES; found++) {
        entries[found] = entry_at(dataset, from + found);
        if (entries[found].size == 0)
            break;
        bytes += entries[found].size;
    }
    reply->entry_count = found;
    if (found > 0)
        reply->entries =
            memcpy(run_allocate(found * sizeof *entries), entries, found * sizeof *entries);
}

struct call_reply dataset_call(const struct dataset **dataset, const struct store_call *call,
                               bool full)
{
    struct call_reply reply = {.applied = dataset_admits(*dataset, call)};

    /* Redis never objects to HDEL. */
    reply.full =
        reply.applied && full && (call->increment > 0 || call->wipe || call->write_count > 0);
    if (reply.full && call->needs_room)
        reply.applied = false;
    if (reply.applied && call_writes(call))
        *dataset = dataset_write(*dataset, call);
    if (call->inspect)
        reply.head = dataset_head(*dataset);
    if (call->inspect && call->read_from > 0)
        read_log(*dataset, call->read_from, &reply);
    return reply;
}

const struct dataset *dataset_replace(const struct dataset *dataset, enum redis_key keys,
                                      const struct dataset *source)
{
    struct dataset *next = successor(dataset);

    if (keys & KEY_COUNTER)
        next->counter = source->counter;
    if (keys & KEY_STATE) {
        next->provenance = source->provenance;
        next->fields = source->fields;
        next->field_count = source->field_count;
        next->bytes = source->bytes;
    }
    return next;
}

struct scan_reply dataset_scan(const struct dataset *dataset, uint64_t cursor, size_t page_size)
{
    size_t from = first_at_or_above(dataset, cursor);
    size_t until = from + random_below(2 * page_size + 1);

    if (one_in(3))
        from -= random_below((from < page_size ? from : page_size) + 1);
    if (until > dataset->field_count)
        until = dataset->field_count;

    struct text *items = run_allocate(2 * (until - from) * sizeof *items);
    size_t item_count = 0;

    for (size_t i = from; i < until; i++) {
        if (!isdigit((unsigned char)dataset->fields[i]->name.data[0]))
            continue;
        items[item_count++] = dataset->fields[i]->name;
        items[item_count++] = dataset->fields[i]->value;
    }
    return (struct scan_reply){
        .cursor = until < dataset->field_count ? dataset->fields[until]->hash : 0,
        .items = items,
        .item_count = item_count,
    };
}
