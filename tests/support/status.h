/* Single facts from the reply to STATUS. Each asks anew. */
#ifndef SUPPORT_STATUS_H
#define SUPPORT_STATUS_H

#include "support/wire.h"

/* One of the "holders" or "waiters", or NULL. It lasts until the next ask_json() on this wire. */
static inline json_t *status_entry(struct wire *wire, const char *name, const char *list,
                                   size_t place)
{
    return json_array_get(json_object_get(ask_json(wire, "STATUS %s", name), list), place);
}

static inline int64_t holder_count(struct wire *wire, const char *name)
{
    return json_integer_value(json_object_get(ask_json(wire, "STATUS %s", name), "holder_count"));
}

static inline bool is_kept(struct wire *wire, const char *name)
{
    return json_object_get(status_entry(wire, name, "holders", 0), "keep_ms") != NULL;
}

/* A missing string reads as "". */
static inline const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text != NULL ? text : "";
}

/* The owners in the queue, with a blank after each. */
static inline const char *queue_of(struct wire *wire, const char *name)
{
    const json_t *waiters = json_object_get(ask_json(wire, "STATUS %s", name), "waiters");
    const char *owners = "";

    for (size_t i = 0; i < json_array_size(waiters); i++)
        owners = formatted("%s%s ", owners, text_at(json_array_get(waiters, i), "owner"));
    return owners;
}

#endif
