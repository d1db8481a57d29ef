#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void out_of_memory(void)
{
    (void)fputs("out of memory\n", stderr);
    abort();
}

static void *checked(void *memory)
{
    if (memory == NULL)
        out_of_memory();
    return memory;
}

void *must_allocate(size_t size)
{
    return checked(calloc(1, size));
}

void *must_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count, size));
}

char *must_copy(const char *string)
{
    return checked(strdup(string));
}
