/* The calls and scans that Redis has yet to answer. It answers them in order. */
#ifndef STORE_PENDING_H
#define STORE_PENDING_H

#include "store/host.h"
#include "store/records.h"

#define PENDING_MAX 8

enum pending_kind {
    PENDING_IGNORED, /* a change to the roster, or anything from before a resync */
    PENDING_READ,
    PENDING_SCAN,
    PENDING_CLAIM,
    PENDING_COMMIT,
};

struct pending_request {
    enum pending_kind kind;
    mono_time sent_at;
    uint64_t read_from;

    /* Of a claim or a commit. */
    struct position position;
    bool inspects;
    bool carries_record;
    bool carries_changes;
    bool in_grace;
    ticket through;
    mono_time owed_since; /* when its oldest change began to wait for Redis */
};

struct pending {
    const struct store_driver *driver;
    struct pending_request requests[PENDING_MAX]; /* oldest first */
    size_t count;
    struct buffer scratch;
};

void pending_free(struct pending *pending);

/* Sends it, and returns the entry for the caller to complete. */
struct pending_request *pending_call(struct pending *pending, enum pending_kind kind,
                                     const struct store_call *call, mono_time now);
void pending_scan(struct pending *pending, uint64_t cursor, mono_time now);

/* A lost race with another daemon's change shows in the next read. */
void pending_replace_roster(struct pending *pending, struct text old, const struct roster *roster,
                            mono_time now);

struct pending_request pending_take(struct pending *pending);

/* The oldest of that kind, or NULL. */
const struct pending_request *pending_find(const struct pending *pending, enum pending_kind kind);

bool pending_carries_record(const struct pending *pending);
void pending_ignore_all(struct pending *pending);

/* The connection is gone, so no answer will come. */
void pending_clear(struct pending *pending);

#endif
