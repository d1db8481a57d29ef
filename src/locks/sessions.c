/*
 * Leases that a session keeps alive. The session's key is stored with them, so a session that comes
 * back, to this leader or to the next, finds them again without having to name them.
 *
 * While a session is absent its leases lapse: their TTLs run, but they stay on its list. The reaper
 * brings a few at a time in line with their session's presence, and unbinds those of a session that
 * is gone for good.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "locks/internal.h"

static struct session_leases *find_session(const struct locks *locks, session_key key)
{
    struct table_entry *entry = NULL;

    while ((entry = table_find(&locks->sessions, hash_number(key), entry)) != NULL) {
        if (CONTAINER_OF(entry, struct session_leases, entry)->key == key)
            return CONTAINER_OF(entry, struct session_leases, entry);
    }
    return NULL;
}

static struct lease_options *first_unsettled(const struct session_leases *session)
{
    if (session->dropped && LIST_EMPTY(&session->kept))
        return LIST_FIRST(&session->lapsed);
    return session->present ? LIST_FIRST(&session->lapsed) : LIST_FIRST(&session->kept);
}

/* Call it after any change. It frees the record of a session that has no lease left. */
static void file_session(struct locks *locks, struct session_leases *session)
{
    bool unsettled = first_unsettled(session) != NULL;

    if (unsettled && !session->unsettled)
        LIST_INSERT_HEAD(&locks->unsettled_sessions, session, link);
    if (!unsettled && session->unsettled)
        LIST_REMOVE(session, link);
    session->unsettled = unsettled;
    if (session->lease_count > 0)
        return;
    if (!session->dropped)
        table_remove(&locks->sessions, &session->entry);
    free(session);
}

void unbind_lease(struct locks *locks, struct lease *lease)
{
    struct lease_options *options = lease->options;

    if (options == NULL || options->session == NULL)
        return;
    LIST_REMOVE(options, kept_link);
    options->session->lease_count--;
    file_session(locks, options->session);
    options->session = NULL;
    options->keep_until = 0;
    options->lapsed = false;
}

void bind_lease(struct locks *locks, struct lease *lease, struct binding binding)
{
    struct session_leases *session = find_session(locks, binding.session);
    struct lease_options *options = lease_options(lease);

    if (session == NULL) {
        session = must_allocate(sizeof *session);
        session->key = binding.session;
        table_add(&locks->sessions, &session->entry, hash_number(session->key));
    }
    if (options->session == session) {
        LIST_REMOVE(options, kept_link);
    } else {
        unbind_lease(locks, lease);
        session->lease_count++;
    }
    options->session = session;
    options->keep_until = binding.until;
    options->lapsed = binding.lapsed;
    if (binding.lapsed)
        LIST_INSERT_HEAD(&session->lapsed, options, kept_link);
    else
        LIST_INSERT_HEAD(&session->kept, options, kept_link);
    file_session(locks, session);
}

void locks_set_session_present(struct locks *locks, session_key key, bool present)
{
    struct session_leases *session = find_session(locks, key);

    if (session == NULL)
        return;
    session->present = present;
    file_session(locks, session);
}

size_t drop_session(struct locks *locks, session_key key)
{
    struct session_leases *session = find_session(locks, key);

    if (session == NULL)
        return 0;
    table_remove(&locks->sessions, &session->entry);
    session->dropped = true;
    session->present = false;
    if (session->unsettled)
        LIST_REMOVE(session, link);
    session->unsettled = true;
    LIST_INSERT_HEAD(&locks->unsettled_sessions, session, link);
    return session->lease_count;
}

struct lease *next_unsettled_lease(const struct locks *locks)
{
    const struct session_leases *session = LIST_FIRST(&locks->unsettled_sessions);

    return session != NULL ? first_unsettled(session)->lease : NULL;
}
