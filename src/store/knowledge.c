/* What this daemon has learned from Redis, and keeps in its witness file. */
#include "base/memory.h"
#include "store/internal.h"

void learn_token(struct store *store, token value, mono_time now)
{
    struct testimony *own = &store->witness.testimony;

    if (value == 0 || value >= TOKEN_LIMIT)
        return;
    if (own->last_token < value)
        own->last_token = value;
    store->token_offset = time_max(store->token_offset, (int64_t)value - now);
}

void learn_version(struct store *store, struct version version, mono_time now)
{
    struct testimony *own = &store->witness.testimony;

    if (version_before(own->seen, version))
        own->seen = version;
    if (store->memory.valid && store->memory.version.table < version.table)
        store_forget(store, now);
}

static bool accept_format(struct store *store, struct text text, mono_time now)
{
    uint64_t format;

    if (text.size == 0 || (text_to_number(text, &format) && format <= STORED_FORMAT))
        return true;
    store_set_problem(
        store, now,
        "the namespace in Redis has a newer format than this picketd reads (%d); upgrade "
        "picketd, or choose another redis.namespace",
        STORED_FORMAT);
    store->failed = true;
    store_halt(store, now);
    return false;
}

static void replace(struct buffer *buffer, struct text text)
{
    buffer_clear(buffer);
    buffer_add(buffer, text);
    if (buffer->failed)
        out_of_memory();
}

/* A lower max_ttl, or a smaller majority, is believed only from a leader that is seen to serve. */
static void learn_limits(struct store *store)
{
    const struct head *head = &store->head;
    struct testimony *own = &store->witness.testimony;
    unsigned acks = quorum_least_acks(&head->record.quorum);

    if (head->has_moved && !head->record.incomplete &&
        !version_before(head->position.version, own->seen)) {
        own->max_ttl = store->max_ttl;
        own->majority_acks = 0;
    }
    own->max_ttl = time_max(own->max_ttl, head->record.max_ttl);
    if (own->majority_acks < acks)
        own->majority_acks = acks;
}

static void learn_roster(struct store *store, struct text text, mono_time now)
{
    struct head *head = &store->head;

    replace(&head->roster_text, text);
    if (!roster_read(text, &head->roster))
        head->intact = false;
    for (size_t i = 0; i < head->roster.count; i++) {
        learn_token(store, head->roster.members[i].testimony.last_token, now);
        learn_version(store, head->roster.members[i].testimony.seen, now);
    }
}

bool learn_head(struct store *store, const struct store_head *texts, mono_time now)
{
    struct head *head = &store->head;
    bool has_moved = head->known && !text_equal(texts->position, buffer_text(&head->position_text));
    struct position position;
    struct leader_record record;

    if (!accept_format(store, texts->format, now))
        return false;
    if (has_moved || !head->known)
        head->unchanged_since = now;
    head->known = true;
    head->has_moved = has_moved;
    replace(&head->counter_text, texts->counter);
    replace(&head->position_text, texts->position);

    /* If Redis has lost them, the last ones seen still name its nodes. */
    head->intact =
        position_read(texts->position, &position) && leader_record_read(texts->leader, &record);
    if (head->intact) {
        head->position = position;
        head->record = record;
        learn_token(store, position.last_token, now);
        learn_version(store, position.version, now);
        learn_limits(store);
    }
    learn_roster(store, texts->roster, now);
    return true;
}

duration largest_max_ttl(const struct store *store)
{
    const struct roster *roster = &store->head.roster;
    duration largest = store->witness.testimony.max_ttl;

    for (size_t i = 0; i < roster->count; i++)
        largest = time_max(largest, roster->members[i].testimony.max_ttl);
    return largest;
}

bool save_witness(struct store *store, mono_time now)
{
    const struct testimony *own = &store->witness.testimony;
    const struct testimony *saved = &store->saved.testimony;

    /* Revisions and tokens move with every commit, and only sharpen what the rest proves. */
    bool durable = own->daemon != saved->daemon || own->led != saved->led ||
                   own->seen.table != saved->seen.table || own->max_ttl != saved->max_ttl ||
                   own->majority_acks != saved->majority_acks ||
                   store->witness.stopped_epoch != store->saved.stopped_epoch;

    if (!durable && own->seen.revision == saved->seen.revision &&
        own->last_token == saved->last_token)
        return true;
    buffer_clear(&store->scratch);
    witness_write(&store->scratch, &store->witness);
    if (!store->scratch.failed &&
        store->host.save(store->host.context, buffer_text(&store->scratch), durable)) {
        store->saved = store->witness;
        return true;
    }
    if (durable)
        store_set_problem(store, now, "cannot write to the state directory; check its disk");
    return !durable;
}
