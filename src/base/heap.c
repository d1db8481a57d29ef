#include "base/heap.h"

#include <stdlib.h>

#include "base/memory.h"

#define LEAST_CAPACITY 64

static void put(struct heap *heap, uint32_t place, struct deadline *deadline)
{
    heap->items[place] = deadline;
    deadline->place = place;
}

static void settle(struct heap *heap, uint32_t place, struct deadline *deadline)
{
    struct deadline **items = heap->items;

    for (; place > 1 && items[place / 2]->at > deadline->at; place /= 2)
        put(heap, place, items[place / 2]);
    for (uint32_t child = 2 * place; child <= heap->count; child = 2 * place) {
        if (child < heap->count && items[child + 1]->at < items[child]->at)
            child++;
        if (items[child]->at >= deadline->at)
            break;
        put(heap, place, items[child]);
        place = child;
    }
    put(heap, place, deadline);
}

static void resize(struct heap *heap, uint32_t capacity)
{
    heap->items = must_resize(heap->items, (size_t)capacity + 1, sizeof(struct deadline *));
    heap->capacity = capacity;
}

void heap_set(struct heap *heap, struct deadline *deadline, int64_t at)
{
    if (deadline->place == 0 && heap->count == heap->capacity)
        resize(heap, heap->capacity > 0 ? 2 * heap->capacity : LEAST_CAPACITY);
    deadline->at = at;
    settle(heap, deadline->place > 0 ? deadline->place : ++heap->count, deadline);
}

void heap_remove(struct heap *heap, struct deadline *deadline)
{
    if (deadline->place == 0)
        return;

    struct deadline *last = heap->items[heap->count--];

    if (last != deadline)
        settle(heap, deadline->place, last);
    deadline->place = 0;
    if (heap->capacity > LEAST_CAPACITY && heap->count < heap->capacity / 4)
        resize(heap, heap->capacity / 2);
}

int64_t heap_next(const struct heap *heap)
{
    return heap->count > 0 ? heap->items[1]->at : FOREVER;
}

struct deadline *heap_due(const struct heap *heap, int64_t now)
{
    return heap->count > 0 && heap->items[1]->at <= now ? heap->items[1] : NULL;
}

struct deadline *heap_last(const struct heap *heap)
{
    return heap->count > 0 ? heap->items[heap->count] : NULL;
}

void heap_free(struct heap *heap)
{
    free(heap->items);
    *heap = (struct heap){0};
}
