#include "store/node.h"

#include <xxhash.h>

#include "base/memory.h"

/* Revisions and tokens move with every commit, and only sharpen what the rest proves. */
#define SAVE_INTERVAL (20 * MILLISECOND)
#define SAVE_RETRY (250 * MILLISECOND)
#define SAVE_TIMEOUT (10 * SECOND)

/* The last writes of a process that has died do not trickle in for this long. */
#define TWIN_TIME (400 * MILLISECOND)

static struct time_limits own_limits(const struct node *node)
{
    return (struct time_limits){node->options->max_ttl, node->options->switchover_time};
}

static void take_new_identity(struct node *node)
{
    node->state.daemon =
        XXH3_64bits_withSeed(&node->state.daemon, sizeof(daemon_id), node->process);
    node->state.daemon |= 1;
}

/* What it saw elsewhere must unseat no leader here, but no namespace counts as new to it. */
static void start_over(struct node *node)
{
    struct node_state *state = &node->state;

    take_new_identity(node);
    state->term = state->term != 0 ? SOME_TERM : 0;
    state->seen = (struct version){0};
    state->newest_log = 0;
    state->store_id = 0;
}

static void bind_to_redis(struct node *node)
{
    node->state.redis_key = node->options->redis_key;
    node->state.sentinel_key = node->options->sentinel_key;
}

const char *node_init(struct node *node, const struct store_options *options,
                      const struct store_host *host)
{
    struct node_state *state = &node->state;
    struct file_identity file = options->state_file_identity;
    uint64_t format = 0;
    const char *error =
        options->state_file.size > 0 ? state_file_read(options->state_file, state, &format) : NULL;

    if (error != NULL)
        return error;
    node->options = options;
    node->host = host;
    node->process = options->random | 1;
    node->saved_at = -FOREVER;
    node->upgraded = format == 1;

    /* What was read may have come from the page cache, so none of it counts as durable yet. */
    if (format == 0) {
        take_new_identity(node);
        bind_to_redis(node);
    } else if (node->upgraded) {
        state->sentinel_key = options->sentinel_key;
    } else if (state->file.inode != file.inode || state->file.birth != file.birth) {
        host->log(host->context, LEVEL_WARNING,
                  "the state directory was copied or restored, so this daemon starts as a new one");
        start_over(node);
    }
    state->file = file;
    state->limits = longer_limits(state->limits, own_limits(node));
    return NULL;
}

void node_free(struct node *node)
{
    buffer_free(&node->content);
}

void node_meet_redis(struct node *node, const struct redis_facts *facts, token next_epoch)
{
    const struct store_options *options = node->options;
    struct node_state *state = &node->state;
    const char *run_id = facts->primary.run_id;
    uint64_t process =
        XXH3_64bits_withSeed(run_id, strlen(run_id), options->database) % TOKEN_LIMIT;
    bool is_named_anew =
        state->redis_key != options->redis_key || state->sentinel_key != options->sentinel_key;

    if (is_named_anew && state->redis_process != process) {
        if (state->led != 0 || state->owes != 0) {
            node->host->log(node->host->context, LEVEL_WARNING,
                            "this daemon has served on another Redis, whose leases may still be "
                            "held, so this namespace must have a grace period");
            state->owes = next_epoch < TOKEN_LIMIT ? next_epoch : TOKEN_LIMIT - 1;
        }
        start_over(node);
        state->led = 0;
        state->majority_acks = 0;
    }
    bind_to_redis(node);
    state->redis_process = process;

    /* What was lost may have been all that showed this namespace's use. */
    if (facts->primary.salvaged && state->term == 0)
        state->term = SOME_TERM;
}

static void raise_to(token *known, token value)
{
    if (*known < value)
        *known = value;
}

static void learn(struct node *node, struct version version, token term, token last_token)
{
    if (version_before(node->state.seen, version))
        node->state.seen = version;
    raise_to(&node->state.term, term);
    raise_to(&node->state.last_token, last_token);
    raise_to(&node->state.last_token, version.epoch);
}

void node_learn_position(struct node *node, const struct position *position)
{
    learn(node, position->version, position->term, position->last_token);
    raise_to(&node->state.newest_log, position->log.id);
}

bool node_knows_better(const struct node *node, const struct position *position)
{
    return version_before(position->version, node->state.seen) ||
           (position->term < node->state.term && node->state.term != SOME_TERM);
}

/* A new leader sends heartbeats at once, but writes no entry until its disk knows of its term. */
static bool has_appended(const struct position *before, const struct position *after)
{
    return before->version.epoch == after->version.epoch && before->log.next < after->log.next;
}

static void learn_record(struct node *node, const struct head *head)
{
    const struct leader_record *record = &head->record;
    struct node_state *state = &node->state;
    unsigned acks = quorum_least_acks(&record->quorum);
    bool is_latest = !node_knows_better(node, &head->position);

    /* Whatever makes this daemon less careful is believed only of a leader that serves. */
    if (is_latest && head->has_moved && !record->grace.on && !head->position.log.incomplete) {
        if (has_appended(&node->last_read, &head->position))
            state->newest_log = head->position.log.id;
        state->majority_acks = 0;
        if (state->owes <= record->grace_epoch) {
            state->owes = 0;
            state->limits = own_limits(node);
        }
    }
    if (is_latest && record->store_id != 0)
        state->store_id = record->store_id;
    state->limits = longer_limits(state->limits, record->limits);
    if (state->majority_acks < acks)
        state->majority_acks = acks;
}

void node_learn_head(struct node *node, const struct head *head)
{
    for (size_t i = 0; i < head->roster.count; i++) {
        const struct member *member = &head->roster.members[i];

        learn(node, member->seen, member->term, member->last_token);
        raise_to(&node->state.last_token, member->owes);
    }
    if (head->intact) {
        node_learn_position(node, &head->position);
        learn_record(node, head);
        node->last_read = head->position;
    } else if (!head_is_blank(head)) {
        raise_to(&node->state.term, SOME_TERM);
    }
}

static bool twin_is_alive(struct twin *twin, process_id process, uint64_t progress, mono_time now)
{
    if (!twin->seen || twin->process != process)
        *twin = (struct twin){true, process, progress, now};

    bool has_advanced = progress > twin->progress;

    twin->progress = has_advanced ? progress : twin->progress;
    return has_advanced && now - twin->first_seen >= TWIN_TIME;
}

bool node_shun_twin(struct node *node, const struct head *head, token own_epoch, mono_time now)
{
    const struct member *row = roster_find(&head->roster, node->state.daemon);
    const struct leader_record *record = &head->record;
    bool has_twin = false;

    if (head->intact && record->daemon == node->state.daemon && record->process != node->process)
        has_twin = (own_epoch != 0 && head->position.version.epoch > own_epoch) ||
                   twin_is_alive(&node->twin, record->process, head->position.sequence, now);
    else if (row != NULL && row->process != node->process)
        has_twin = twin_is_alive(&node->twin, row->process, row->beats, now);
    if (!has_twin)
        return false;
    node->host->log(node->host->context, LEVEL_WARNING,
                    "another daemon runs from a copy of this one's state directory, so this one "
                    "takes a new identity; give each daemon a directory of its own");
    take_new_identity(node);
    return true;
}

void node_note_holder(struct node *node)
{
    raise_to(&node->state.led, SOME_TERM);
    raise_to(&node->state.term, SOME_TERM);
}

void node_set_out_to_serve(struct node *node, token term)
{
    node->state.led = term;
    raise_to(&node->state.term, term);
}

void node_set_majority(struct node *node, unsigned acks)
{
    node->state.majority_acks = acks;
}

struct profile node_profile(const struct node *node)
{
    struct profile profile = node->profile;

    if (node->failing)
        profile.disk = DISK_FAILING;
    return profile;
}

static bool must_sync(const struct node *node)
{
    const struct node_state *state = &node->state;
    const struct node_state *durable = &node->durable;

    return state->daemon != durable->daemon || state->led != durable->led ||
           state->term != durable->term || state->seen.epoch != durable->seen.epoch ||
           state->newest_log != durable->newest_log ||
           state->limits.max_ttl != durable->limits.max_ttl ||
           state->limits.switchover != durable->limits.switchover ||
           state->majority_acks != durable->majority_acks || state->owes != durable->owes ||
           state->redis_key != durable->redis_key || state->sentinel_key != durable->sentinel_key;
}

static bool has_news(const struct node *node)
{
    const struct node_state *state = &node->state;
    const struct node_state *written = &node->written;

    return node->failing || must_sync(node) || state->seen.revision != written->seen.revision ||
           state->last_token != written->last_token ||
           state->redis_process != written->redis_process || state->store_id != written->store_id;
}

mono_time node_tick(struct node *node, bool at_once, mono_time now)
{
    if (node->saving != SAVE_NONE) {
        node->failing |= now - node->saved_at >= SAVE_TIMEOUT;
        return node->failing ? FOREVER : node->saved_at + SAVE_TIMEOUT;
    }
    if (!has_news(node))
        return FOREVER;

    bool durable = node->failing || must_sync(node);
    duration pause = node->failing ? SAVE_RETRY : durable || at_once ? 0 : SAVE_INTERVAL;

    if (now < node->saved_at + pause)
        return node->saved_at + pause;
    buffer_clear(&node->content);
    state_file_write(&node->content, &node->state);
    if (node->content.failed)
        out_of_memory();
    node->written = node->state;
    node->saving = durable ? SAVE_DURABLE : SAVE_CACHED;
    node->saved_at = now;
    node->host->save(node->host->context, buffer_text(&node->content), durable);
    return now + SAVE_TIMEOUT;
}

void node_saved(struct node *node, bool saved)
{
    if (saved && node->saving == SAVE_DURABLE)
        node->durable = node->written;
    node->failing = !saved;
    node->saving = SAVE_NONE;
}

bool node_is_settled(const struct node *node)
{
    return node->failing || (node->saving == SAVE_NONE && !has_news(node));
}
