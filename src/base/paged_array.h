/*
 * An array of words that is kept in pages, so that resizing it copies one page at most. realloc()
 * would copy it all, which for ten million leases stalls the loop for 200 ms.
 */
#ifndef BASE_PAGED_ARRAY_H
#define BASE_PAGED_ARRAY_H

#include "base/types.h"

#define PAGE_WORDS 65536U

union word {
    uint64_t number;
    void *pointer;
};

/* Zeroed, it is empty. */
struct paged_array {
    union word **pages;
    uint32_t size;
};

/* `size` is a power of two. New words have no defined value. */
void paged_array_resize(struct paged_array *array, uint32_t size);
void paged_array_free(struct paged_array *array);

static inline union word *paged_array_at(const struct paged_array *array, uint32_t index)
{
    return &array->pages[index / PAGE_WORDS][index % PAGE_WORDS];
}

#endif
