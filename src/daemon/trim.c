#include "daemon/trim.h"

#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/clock.h"

#define WORTH_A_SWEEP 2048
#define SETTLING_TIME SECOND
#define SLICE (MILLISECOND / 2)
#define LARGEST_BLOCK ((size_t)1 << 20)
#define SMALLEST_BLOCK ((size_t)1 << 14)

struct block {
    struct block *next;
};

/* Whether free() may shorten the heap, which is slow while the pages are still there. */
static void let_heap_shrink(bool allowed)
{
    (void)mallopt(M_TRIM_THRESHOLD, allowed ? 0 : INT_MAX);
}

void trimmer_init(struct trimmer *trimmer)
{
    *trimmer = (struct trimmer){.work_at = FOREVER};
    let_heap_shrink(false);
    (void)mallopt(M_MMAP_THRESHOLD, 2 * LARGEST_BLOCK);

    /* glibc would put off merging small freed blocks, and then merge a million in one call. */
    (void)mallopt(M_MXFAST, 0);
}

static void discard_pages(struct block *block, size_t size)
{
    size_t page = (size_t)getpagesize();
    size_t skipped = page - (uintptr_t)block % page;

    if (skipped < size)
        (void)madvise((char *)block + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

static void borrow_block(struct trimmer *trimmer)
{
    extern char end; /* of the program's data, where the heap starts */
    uintptr_t heap_end = (uintptr_t)sbrk(0);
    size_t size = trimmer->block_size;
    struct block *block = malloc(size);

    /* New memory means that no free space of this size is left. */
    if ((uintptr_t)block < (uintptr_t)&end || (uintptr_t)block + size > heap_end)
        trimmer->block_size = size > SMALLEST_BLOCK ? size / 8 : 0;
    if (block == NULL)
        return;
    discard_pages(block, size);
    block->next = trimmer->borrowed;
    trimmer->borrowed = block;
}

static void return_block(struct trimmer *trimmer)
{
    struct block *block = trimmer->borrowed;

    trimmer->borrowed = block->next;
    let_heap_shrink(true);
    free(block);
    let_heap_shrink(false);
}

void trimmer_free(struct trimmer *trimmer)
{
    while (trimmer->borrowed != NULL)
        return_block(trimmer);
}

/* Returns false when the sweep is over. */
static bool sweep_until(struct trimmer *trimmer, mono_time limit)
{
    do {
        if (trimmer->block_size > 0)
            borrow_block(trimmer);
        else if (trimmer->borrowed != NULL)
            return_block(trimmer);
        else
            return false;
    } while (clock_now() < limit);
    return true;
}

mono_time trimmer_tick(struct trimmer *trimmer, size_t population, mono_time now)
{
    if (population > trimmer->peak)
        trimmer->peak = population;
    if (now >= trimmer->work_at) {
        if (trimmer->borrowed == NULL && trimmer->block_size > 0)
            trimmer->peak = population;
        trimmer->work_at = sweep_until(trimmer, now + SLICE) ? now + 4 * SLICE : FOREVER;
    }

    size_t shrinkage = trimmer->peak - population;
    if (trimmer->work_at == FOREVER && shrinkage >= WORTH_A_SWEEP && shrinkage >= population / 2) {
        trimmer->block_size = LARGEST_BLOCK;
        trimmer->work_at = now + SETTLING_TIME;
    }
    return trimmer->work_at;
}
