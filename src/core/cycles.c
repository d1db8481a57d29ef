#include "core/cycles.h"

#include "protocol/words.h"

#define ARROW " -> "

/* A holder without a label is known by its address. */
static struct text label_of(const struct lease *holder)
{
    return lease_owner(holder).size > 0 ? lease_owner(holder) : lease_origin(holder)->peer;
}

static void add_steps(struct buffer *out, const struct cycle *cycle, const struct account *reader,
                      bool owners)
{
    for (size_t i = 0; i <= cycle->count; i++) {
        const struct cycle_step *step = &cycle->steps[i % cycle->count];

        if (i > 0)
            buffer_add(out, TEXT(ARROW));
        if (i == cycle->count && !cycle->is_whole)
            buffer_add(out, TEXT("..." ARROW));
        if (!account_allows(reader, step->name))
            buffer_add(out, TEXT("(hidden)"));
        else
            buffer_add(out, owners ? label_of(step->holder) : step->name);
    }
}

void cycle_add_names(struct buffer *out, const struct cycle *cycle, const struct account *reader)
{
    add_steps(out, cycle, reader, false);
}

void cycle_add_owners(struct buffer *out, const struct cycle *cycle, const struct account *reader)
{
    add_steps(out, cycle, reader, true);
}

void cycle_add_story(struct buffer *out, const struct cycle *cycle)
{
    for (size_t i = 0; i < cycle->count; i++) {
        word_write_quoted(out, cycle->steps[i].name);
        buffer_add(out, TEXT(" is held by "));
        word_write_quoted(out, label_of(cycle->steps[i].holder));
        buffer_add(out, TEXT(", who waits for "));
        if (i + 1 < cycle->count) {
            word_write_quoted(out, cycle->steps[i + 1].name);
            buffer_add(out, TEXT("; "));
        }
    }
    if (!cycle->is_whole)
        buffer_add(out, TEXT("further locks, and so for "));
    word_write_quoted(out, cycle->steps[0].name);
}
