#include "cli/cells.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/display.h"
#include "cli/session.h"

void cell_text(struct grid *grid, const json_t *object, const char *key)
{
    grid_add(grid, field_text(object, key));
}

static void cell_spelled(struct grid *grid, const json_t *value, struct spelling (*spell)(int64_t))
{
    grid_add(grid, value != NULL ? spell(json_integer_value(value)).text : "");
}

void cell_ms(struct grid *grid, const json_t *object, const char *key)
{
    cell_spelled(grid, json_object_get(object, key), spell_ms);
}

void cell_count(struct grid *grid, const json_t *object, const char *key)
{
    cell_spelled(grid, json_object_get(object, key), spell_count);
}

void cell_token(struct grid *grid, const json_t *lease)
{
    cell_spelled(grid, json_object_get(lease, "token"), spell_digits);
}

void cells_identity(struct grid *grid, const json_t *lease)
{
    cell_text(grid, lease, "owner");
    cell_text(grid, lease, "user");
    cell_text(grid, lease, "peer");
}

#define NOTE_SEPARATOR ", "

static void note_time(struct buffer *notes, const json_t *lease, const char *key, const char *label)
{
    if (json_object_get(lease, key) != NULL)
        buffer_printf(notes, NOTE_SEPARATOR "%s %s", label,
                      spell_ms(field_number(lease, key)).text);
}

static void note_flag(struct buffer *notes, const json_t *lease, const char *key)
{
    if (field_flag(lease, key))
        buffer_printf(notes, NOTE_SEPARATOR "%s", key);
}

static void note_state(struct buffer *notes, const json_t *lease)
{
    const json_t *name;
    size_t i;

    note_flag(notes, lease, "revoked");
    note_flag(notes, lease, "ended");
    note_flag(notes, lease, "unconfirmed");
    note_time(notes, lease, "pin_ms", "pinned for");
    note_time(notes, lease, "min_hold_ms", "min hold for");
    json_array_foreach (json_object_get(lease, "waits_for"), i, name) {
        if (json_is_string(name))
            buffer_printf(notes, i == 0 ? NOTE_SEPARATOR "waits for %s" : " and %s",
                          json_string_value(name));
    }
}

static void add_notes(struct grid *grid, struct buffer *notes)
{
    if (buffer_size(notes) > 0)
        buffer_add(notes, (struct text){"", 1});
    grid_add(grid, buffer_size(notes) > 0 && !notes->failed
                       ? buffer_text(notes).data + strlen(NOTE_SEPARATOR)
                       : "");
    buffer_free(notes);
}

void cell_state(struct grid *grid, const json_t *lease)
{
    struct buffer notes = {0};

    note_state(&notes, lease);
    add_notes(grid, &notes);
}

void cell_notes(struct grid *grid, const json_t *lease, const char *name)
{
    struct buffer notes = {0};
    const json_t *other;
    size_t i;

    note_state(&notes, lease);
    if (strcmp(field_text(lease, "kind"), "shared") == 0)
        buffer_add(&notes, TEXT(NOTE_SEPARATOR "shared"));
    if (json_object_get(lease, "slot") != NULL)
        buffer_printf(&notes, NOTE_SEPARATOR "slot %" PRId64, field_number(lease, "slot"));
    if (json_object_get(lease, "limit") != NULL)
        buffer_printf(&notes, NOTE_SEPARATOR "limit %" PRId64, field_number(lease, "limit"));
    note_time(&notes, lease, "keep_ms", "kept for");
    note_time(&notes, lease, "max_hold_ms", "max hold in");
    json_array_foreach (json_object_get(lease, "names"), i, other) {
        if (json_is_string(other) && strcmp(json_string_value(other), name) != 0)
            buffer_printf(&notes, NOTE_SEPARATOR "with %s", json_string_value(other));
    }
    add_notes(grid, &notes);
}
