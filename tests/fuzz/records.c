/* Any text as each kind of stored record. What a reader accepts survives being written again. */
#include "store/records.h"
#include "fuzz.h"
#include "store/log_entry.h"
#include "store/state_file.h"

/* Each reads `text`, and if that is valid writes it to `out`. */

static bool copy_position(struct text text, struct buffer *out)
{
    struct position position;

    if (!position_read(text, &position))
        return false;
    position_write(out, &position);
    return true;
}

static bool copy_leader(struct text text, struct buffer *out)
{
    struct leader_record record;

    if (!leader_record_read(text, &record))
        return false;
    leader_record_write(out, &record);
    return true;
}

static bool copy_roster(struct text text, struct buffer *out)
{
    struct roster roster;

    if (!roster_read(text, &roster))
        return false;
    roster_write(out, &roster);
    return true;
}

/* A state file of any other size is refused at once, so pad it as the store does. */
static bool copy_state_file(struct text text, struct buffer *out)
{
    char padded[STATE_FILE_SIZE];
    struct node_state state;
    uint64_t format;

    if (text.size > 0 && text.size < sizeof padded) {
        memset(padded, ' ', sizeof padded);
        text = (struct text){memcpy(padded, text.data, text.size), sizeof padded};
    }
    if (state_file_read(text, &state, &format) != NULL)
        return false;
    state_file_write(out, &state);
    return true;
}

static void ignore_ending(void *context, const struct lease *lease,
                          const struct lease_ending *ending)
{
    (void)context, (void)lease, (void)ending;
}

static void add_lease(struct log_draft *entry, const struct stored_lease *stored)
{
    struct locks *locks =
        locks_new(&(struct hash_key){0}, &(struct locks_events){.recalled = ignore_ending});
    struct origin *origin = origin_new(stored->view.peer, stored->view.user);

    locks_set_paused(locks, true);
    REQUIRE(locks_replay(locks, stored, origin));
    log_entry_add_lease(entry, locks_find_lease(locks, stored->names[0], stored->view.token, 0),
                        stored->unconfirmed);
    origin_drop(origin);
    locks_free(locks);
}

/* The changes of an entry, without its first line: no fuzzer would guess the sum. */
static bool copy_changes(struct text text, struct buffer *out)
{
    struct log_entry entry = {.changes = text};
    struct log_draft copy = {0};
    struct stored_lease lease;
    struct lease_ending ending;
    enum logged kind = LOGGED_NONSENSE;
    uint64_t sum = 0;

    log_entry_begin(&copy);
    while (entry.changes.size > 0 &&
           (kind = log_entry_take(&entry, &lease, &ending)) != LOGGED_NONSENSE) {
        if (kind == LOGGED_LEASE)
            add_lease(&copy, &lease);
        else
            log_entry_add_ending(&copy, &ending);
    }
    if (kind != LOGGED_NONSENSE) {
        struct text sealed = log_entry_seal(&copy, 1, &sum);

        REQUIRE(!log_entry_open(&entry, 2, sealed));
        REQUIRE(log_entry_open(&entry, 1, sealed));
        buffer_add(out, entry.changes);
    }
    buffer_free(&copy.text);
    return kind != LOGGED_NONSENSE;
}

/* Format 1's position and leader's record, with a bar between. A successor copies from the record.
 */
static void convert_format_1(struct text text)
{
    struct text position_text = text_cut(&text, '|');
    struct position position;
    struct leader_record record;
    struct buffer out = {0};

    if (!format_1_read(position_text, text, &position, &record))
        return;
    leader_record_write(&out, &record);
    REQUIRE(leader_record_read(buffer_text(&out), &record));
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool (*const copiers[])(struct text, struct buffer *) = {
        copy_position, copy_leader, copy_roster, copy_state_file, copy_changes};
    struct text text = {(const char *)data, size};
    struct log_entry entry;

    for (size_t i = 0; i < COUNT_OF(copiers); i++) {
        struct buffer once = {0};
        struct buffer twice = {0};

        if (copiers[i](text, &once)) {
            REQUIRE(copiers[i](buffer_text(&once), &twice));
            REQUIRE(text_equal(buffer_text(&once), buffer_text(&twice)));
        }
        buffer_free(&once);
        buffer_free(&twice);
    }
    (void)log_entry_open(&entry, 1, text);
    convert_format_1(text);
    return 0;
}
