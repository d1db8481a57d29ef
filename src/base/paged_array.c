#include "base/paged_array.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

static uint32_t pages_for(uint32_t size)
{
    return (size + PAGE_WORDS - 1) / PAGE_WORDS;
}

void paged_array_resize(struct paged_array *array, uint32_t size)
{
    uint32_t before = pages_for(array->size);
    uint32_t after = pages_for(size);

    assert(after > 0);
    for (uint32_t i = after; i < before; i++)
        free(array->pages[i]);
    array->pages = must_resize((void *)array->pages, after, sizeof(union word *));
    for (uint32_t i = before; i < after; i++)
        array->pages[i] = NULL;

    /* Only a first page can be short. */
    for (uint32_t i = 0; i < after; i++) {
        if (i == 0 || i >= before)
            array->pages[i] =
                must_resize(array->pages[i], after > 1 ? PAGE_WORDS : size, sizeof(union word));
    }
    array->size = size;
}

void paged_array_free(struct paged_array *array)
{
    for (uint32_t i = 0; i < pages_for(array->size); i++)
        free(array->pages[i]);
    free((void *)array->pages);
    *array = (struct paged_array){0};
}
