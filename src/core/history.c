#include "core/history.h"

#include <assert.h>
#include <stdalign.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/memory.h"

/* Counts every byte ever used, so an entry is intact while its place is within a lap of `head`. */
typedef uint64_t place;

/* Each index has a chain for this many bytes of the ring. */
#define BYTES_PER_CHAIN 256

struct entry {
    place previous_in_chain;
    token token;
    duration waited;
    lease_time since;
    lease_time ended;
    uint16_t limit;
    uint16_t slot;
    uint8_t kind;
    uint8_t reason;
    uint8_t name_count;
    bool token_only;

    /* One for each name. Then the names, the owner, the peer and the user, each after its size. */
    struct link {
        place previous;
        size_t chain;
    } links[];
};

typedef uint16_t text_size;

struct history {
    char *ring;
    size_t size;
    place head;
    place *chains; /* by the low bits of the token */
    place *name_chains;
};

struct history *history_new(size_t size)
{
    struct history *history = must_allocate(sizeof *history);

    assert(size >= HISTORY_SIZE_MIN && (size & (size - 1)) == 0);
    history->ring = must_allocate(size);
    history->size = size;
    history->head = 2 * size; /* so that place zero is long gone */
    history->chains = must_allocate(size / BYTES_PER_CHAIN * sizeof(place));
    history->name_chains = must_allocate(size / BYTES_PER_CHAIN * sizeof(place));
    return history;
}

void history_free(struct history *history)
{
    free(history->chains);
    free(history->name_chains);
    free(history->ring);
    free(history);
}

static struct entry *entry_at(const struct history *history, place at)
{
    if (history->head - at > history->size)
        return NULL;
    return (struct entry *)(void *)(history->ring + (at & (history->size - 1)));
}

static place *chain_of(const struct history *history, token wanted)
{
    return &history->chains[wanted & (history->size / BYTES_PER_CHAIN - 1)];
}

/* Needs no secret: a chain is never longer than the ring, and its reader is charged for it. */
static size_t chain_for_name(const struct history *history, struct text name)
{
    return XXH3_64bits(name.data, name.size) & (history->size / BYTES_PER_CHAIN - 1);
}

static const char *texts_of(const struct entry *entry)
{
    return (const char *)&entry->links[entry->name_count];
}

static char *put_text(char *at, struct text text)
{
    text_size size = (text_size)text.size;

    memcpy(at, &size, sizeof size);
    if (size > 0)
        memcpy(at + sizeof size, text.data, text.size);
    return at + sizeof size + size;
}

static struct text take_text(const char **at)
{
    text_size size;

    memcpy(&size, *at, sizeof size);
    *at += sizeof size + size;
    return (struct text){*at - size, size};
}

/* An entry never wraps: one that does not fit before the end starts the next lap. */
static place make_room(struct history *history, const struct past_lease *lease)
{
    size_t left = history->size - (history->head & (history->size - 1));
    size_t size = sizeof(struct entry) + lease->name_count * sizeof(struct link) +
                  (lease->name_count + 3) * sizeof(text_size) + lease->view.owner.size +
                  lease->view.peer.size + lease->view.user.size;

    for (size_t i = 0; i < lease->name_count; i++)
        size += lease->names[i].size;
    size = (size + alignof(struct entry) - 1) & ~(alignof(struct entry) - 1);
    history->head += size > left ? left + size : size;
    return history->head - size;
}

void history_add(struct history *history, const struct past_lease *lease)
{
    const struct lease_view *view = &lease->view;
    place at = make_room(history, lease);
    place *chain = chain_of(history, view->token);
    struct entry *entry = entry_at(history, at);
    char *texts = (char *)&entry->links[lease->name_count];

    *entry = (struct entry){.previous_in_chain = *chain,
                            .token = view->token,
                            .waited = view->waited,
                            .since = view->since,
                            .ended = lease->ended,
                            .limit = (uint16_t)view->limit,
                            .slot = (uint16_t)view->slot,
                            .kind = (uint8_t)view->kind,
                            .reason = (uint8_t)lease->reason,
                            .name_count = (uint8_t)lease->name_count,
                            .token_only = lease->token_only};
    for (size_t i = 0; i < lease->name_count; i++) {
        size_t name_chain = chain_for_name(history, lease->names[i]);

        entry->links[i] = (struct link){history->name_chains[name_chain], name_chain};
        history->name_chains[name_chain] = at;
        texts = put_text(texts, lease->names[i]);
    }
    put_text(put_text(put_text(texts, view->owner), view->peer), view->user);
    *chain = at;
}

static bool has_name(const struct entry *entry, struct text name)
{
    const char *at = texts_of(entry);

    for (size_t i = 0; i < entry->name_count; i++) {
        if (text_equal(take_text(&at), name))
            return true;
    }
    return false;
}

bool history_find(const struct history *history, struct text name, token wanted,
                  enum lease_end *reason)
{
    const struct entry *entry = entry_at(history, *chain_of(history, wanted));

    while (entry != NULL && (entry->token != wanted || !has_name(entry, name)))
        entry = entry_at(history, entry->previous_in_chain);
    if (entry == NULL)
        return false;
    *reason = (enum lease_end)entry->reason;
    return true;
}

static struct past_lease read_entry(const struct entry *entry, struct text names[LEASE_NAMES_MAX])
{
    const char *at = texts_of(entry);
    struct past_lease lease = {.view = {.token = entry->token,
                                        .kind = (enum lock_kind)entry->kind,
                                        .limit = entry->limit,
                                        .slot = entry->slot,
                                        .waited = entry->waited,
                                        .since = entry->since},
                               .reason = (enum lease_end)entry->reason,
                               .ended = entry->ended,
                               .names = names,
                               .name_count = entry->name_count};

    for (size_t i = 0; i < entry->name_count; i++)
        names[i] = take_text(&at);
    lease.view.owner = take_text(&at);
    lease.view.peer = take_text(&at);
    lease.view.user = take_text(&at);
    return lease;
}

/* If two of an entry's names share the chain, the first one's link leads on. */
static place previous_with_name(const struct entry *entry, size_t chain)
{
    const struct link *link = entry->links;

    while (link->chain != chain)
        link++;
    return link->previous;
}

size_t history_visit(const struct history *history, struct text name,
                     bool (*visit)(void *context, const struct past_lease *lease), void *context)
{
    struct text names[LEASE_NAMES_MAX];
    size_t chain = chain_for_name(history, name);
    size_t looked_at = 0;

    for (const struct entry *entry = entry_at(history, history->name_chains[chain]); entry != NULL;
         entry = entry_at(history, previous_with_name(entry, chain))) {
        looked_at++;
        if (entry->token_only || !has_name(entry, name))
            continue;

        struct past_lease lease = read_entry(entry, names);

        if (!visit(context, &lease))
            break;
    }
    return looked_at;
}
