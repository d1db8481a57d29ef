/*
 * Allocation for the daemon, which aborts when memory runs out: every acknowledged lease is in
 * Redis, so a restart is safer than a half-made change. The client library must not use these.
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stddef.h>

_Noreturn void out_of_memory(void);

/* Returns zeroed memory. */
void *must_allocate(size_t size) __attribute__((returns_nonnull, malloc));
void *must_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *must_copy(const char *string) __attribute__((returns_nonnull));

#endif
