/* Any text as each kind of stored record. What a reader accepts survives being written again. */
#include "store/records.h"
#include "fuzz.h"
#include "store/lease_record.h"
#include "store/store.h"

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

/* A witness of any other size is refused at once, so pad it as the store does. */
static bool copy_witness(struct text text, struct buffer *out)
{
    char padded[WITNESS_SIZE];
    struct witness witness;

    if (text.size > 0 && text.size < sizeof padded) {
        memset(padded, ' ', sizeof padded);
        text = (struct text){memcpy(padded, text.data, text.size), sizeof padded};
    }
    if (witness_read(text, &witness) != NULL)
        return false;
    witness_write(out, &witness);
    return true;
}

static bool copy_lease(struct text text, struct buffer *out)
{
    const token field = 7;
    struct stored_lease stored;

    if (!lease_record_read(field, text, &stored))
        return false;

    struct locks *locks = locks_new(&(struct hash_key){0}, &(struct locks_events){0});
    struct origin *origin = origin_new(stored.view.peer, stored.view.user);

    REQUIRE(locks_restore(locks, &stored, origin, TTL_MAX, 0));
    lease_record_write(out, locks_find_lease(locks, stored.names[0], field, 0));
    origin_drop(origin);
    locks_free(locks);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool (*const copiers[])(struct text, struct buffer *) = {
        copy_position, copy_leader, copy_roster, copy_witness, copy_lease};

    for (size_t i = 0; i < COUNT_OF(copiers); i++) {
        struct buffer once = {0};
        struct buffer twice = {0};

        if (copiers[i]((struct text){(const char *)data, size}, &once)) {
            REQUIRE(copiers[i](buffer_text(&once), &twice));
            REQUIRE(text_equal(buffer_text(&once), buffer_text(&twice)));
        }
        buffer_free(&once);
        buffer_free(&twice);
    }
    return 0;
}
