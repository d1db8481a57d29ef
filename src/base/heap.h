/* A heap of deadlines, embedded in their owners. A zeroed heap is empty; so is a zeroed deadline.
 */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include "base/paged_array.h"

/* Packed, so that an owner can use the four bytes after it. */
struct __attribute__((packed, aligned(4))) deadline {
    int64_t at;
    uint32_t place; /* counts from 1; 0 while outside the heap */
};

struct heap {
    struct paged_array items; /* by their places */
    uint32_t count;
};

/* Adds `deadline`, or moves it. */
void heap_set(struct heap *heap, struct deadline *deadline, int64_t at);

/* Does nothing if `deadline` is outside the heap. */
void heap_remove(struct heap *heap, struct deadline *deadline);

/* The earliest time, or FOREVER. */
int64_t heap_next(const struct heap *heap);

/* The earliest deadline if it is due at `now`, else NULL. It stays in the heap. */
struct deadline *heap_due(const struct heap *heap, int64_t now);

/* The deadline that is cheapest to remove, or NULL. */
struct deadline *heap_last(const struct heap *heap);

void heap_free(struct heap *heap);

#endif
