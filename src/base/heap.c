#include "base/heap.h"

#define LEAST_CAPACITY 64

static struct deadline *item(const struct heap *heap, uint32_t place)
{
    return paged_array_at(&heap->items, place)->pointer;
}

static void put(struct heap *heap, uint32_t place, struct deadline *deadline)
{
    paged_array_at(&heap->items, place)->pointer = deadline;
    deadline->place = place;
}

static void settle(struct heap *heap, uint32_t place, struct deadline *deadline)
{
    for (; place > 1 && item(heap, place / 2)->at > deadline->at; place /= 2)
        put(heap, place, item(heap, place / 2));
    for (uint32_t child = 2 * place; child <= heap->count; child = 2 * place) {
        if (child < heap->count && item(heap, child + 1)->at < item(heap, child)->at)
            child++;
        if (item(heap, child)->at >= deadline->at)
            break;
        put(heap, place, item(heap, child));
        place = child;
    }
    put(heap, place, deadline);
}

void heap_set(struct heap *heap, struct deadline *deadline, int64_t at)
{
    if (deadline->place == 0 && heap->count + 1 >= heap->items.size)
        paged_array_resize(&heap->items,
                           heap->items.size > 0 ? 2 * heap->items.size : LEAST_CAPACITY);
    deadline->at = at;
    settle(heap, deadline->place > 0 ? deadline->place : ++heap->count, deadline);
}

void heap_remove(struct heap *heap, struct deadline *deadline)
{
    if (deadline->place == 0)
        return;

    struct deadline *last = item(heap, heap->count--);

    if (last != deadline)
        settle(heap, deadline->place, last);
    deadline->place = 0;
    if (heap->items.size > LEAST_CAPACITY && heap->count < heap->items.size / 4)
        paged_array_resize(&heap->items, heap->items.size / 2);
}

int64_t heap_next(const struct heap *heap)
{
    return heap->count > 0 ? item(heap, 1)->at : FOREVER;
}

struct deadline *heap_due(const struct heap *heap, int64_t now)
{
    return heap->count > 0 && item(heap, 1)->at <= now ? item(heap, 1) : NULL;
}

struct deadline *heap_last(const struct heap *heap)
{
    return heap->count > 0 ? item(heap, heap->count) : NULL;
}

void heap_free(struct heap *heap)
{
    paged_array_free(&heap->items);
    *heap = (struct heap){0};
}
