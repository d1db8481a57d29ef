#include "store/profile.h"

#include "store/fields.h"

#define CLOCK_NOISE (500 * MILLISECOND)

static const struct field profile_fields[] = {
    FIELD("own_default_ttl", AS_DEADLINE, struct profile, default_ttl),
    FIELD("own_max_ttl", AS_DEADLINE, struct profile, max_ttl),
    FIELD("own_switchover", AS_DEADLINE, struct profile, switchover),
    FIELD("own_acks", AS_SMALL, struct profile, replica_acks),
    FIELD("users", AS_NUMBER, struct profile, users),
    FIELD("limits", AS_NUMBER, struct profile, limits),
    FIELD("disk", AS_SMALL, struct profile, disk),
    FIELD("cert", AS_TIME, struct profile, certificate_ends),
    FIELD("redis_cert", AS_TIME, struct profile, redis_certificate_ends),
    FIELD("ahead", AS_TIME, struct profile, clock_ahead),
    FIELD("behind", AS_TIME, struct profile, clock_behind),
};

void profile_write(struct buffer *out, const struct profile *profile)
{
    fields_write(out, LAYOUT(profile_fields), profile, true);
}

/* A record must not count as damaged for the sake of these. */
void profile_read(struct text words, struct profile *profile)
{
    if (!fields_read(words, LAYOUT(profile_fields), profile))
        *profile = (struct profile){0};
}

bool profile_equal(const struct profile *a, const struct profile *b)
{
    for (size_t i = 0; i < COUNT_OF(profile_fields); i++) {
        const struct field *field = &profile_fields[i];

        if (memcmp((const char *)a + field->offset, (const char *)b + field->offset, field->size) !=
            0)
            return false;
    }
    return true;
}

void profile_note_clock_lead(struct profile *profile, duration lead)
{
    duration change = lead - profile_clock_lead(profile);

    if (change > -CLOCK_NOISE && change < CLOCK_NOISE)
        return;
    profile->clock_ahead = time_max(lead, 0);
    profile->clock_behind = time_max(-lead, 0);
}
