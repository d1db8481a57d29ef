/*
 * The daemon runs on jemalloc, for two things that glibc lacks: a thread that gives unused pages
 * back to the system, and a count of the bytes in use that takes no walk of the heap.
 */
#ifndef DAEMON_ALLOCATOR_H
#define DAEMON_ALLOCATOR_H

#include "service/service.h"

/* Call it once, from the loop's thread. */
void allocator_init(void);

/* Of the whole process. Cheap enough for every pass of the loop. */
struct heap_use allocator_use(void);

#endif
