/* The buffer, the paged array, the heap and the hash table. */
#include <stdlib.h>

#include "base/buffer.h"
#include "base/heap.h"
#include "base/table.h"
#include "support/suite.h"

#define ITEMS 5000

struct item {
    struct table_entry entry;
    struct deadline deadline;
    bool present;
    int visits;
};

static struct item items[ITEMS];
static unsigned seed = 1;

static struct item *random_item(void)
{
    return &items[rand_r(&seed) % ITEMS];
}

static uint32_t hash_of(const struct item *item)
{
    size_t index = (size_t)(item - items);

    return hash_text(&(struct hash_key){{1}}, (struct text){(const char *)&index, sizeof index});
}

static void set_present(struct table *table, struct item *item, bool present)
{
    if (present && !item->present)
        table_add(table, &item->entry, hash_of(item));
    if (!present && item->present)
        table_remove(table, &item->entry);
    item->present = present;
}

static void count_visit(void *context, struct table_entry *entry)
{
    (void)context;
    CONTAINER_OF(entry, struct item, entry)->visits++;
}

START_TEST(a_scan_visits_each_lasting_entry_once_while_the_table_grows_and_shrinks)
{
    struct table table;
    table_cursor cursor = 0;
    bool growing = true;

    table_init(&table);
    for (size_t i = 0; i < 100; i++)
        set_present(&table, &items[i], true);
    do {
        cursor = (rand_r(&seed) % 64 == 0 ? table_scan_batch : table_scan)(&table, cursor,
                                                                           count_visit, NULL);
        for (int i = 0; i < 400; i++)
            set_present(&table, &items[100 + rand_r(&seed) % (ITEMS - 100)], growing);
        if (table.count > 4000 || table.count < 150)
            growing = table.count < 150;
    } while (cursor != 0);

    for (size_t i = 0; i < ITEMS; i++) {
        ck_assert_int_le(items[i].visits, 1);
        ck_assert(i >= 100 || items[i].visits == 1);
        ck_assert((table_find(&table, hash_of(&items[i]), NULL) == &items[i].entry) ==
                  items[i].present);
    }
    for (size_t i = 0; i < ITEMS; i++)
        set_present(&table, &items[i], false);
    ck_assert_uint_eq(table.round + table.split, 64);
    table_free(&table);
}
END_TEST

START_TEST(deadlines_come_out_in_order_and_never_early)
{
    struct heap heap = {0};
    size_t count = 0;

    for (int i = 0; i < 4 * ITEMS; i++) {
        struct item *item = random_item();

        count -= item->present;
        item->present = i % 3 != 0;
        count += item->present;
        if (item->present)
            heap_set(&heap, &item->deadline, rand_r(&seed) % 1000);
        else
            heap_remove(&heap, &item->deadline);
    }
    for (int64_t previous = 0; count > 0; count--) {
        int64_t next = heap_next(&heap);

        ck_assert_int_ge(next, previous);
        ck_assert_ptr_null(heap_due(&heap, next - 1));
        heap_remove(&heap, heap_due(&heap, next));
        previous = next;
    }
    ck_assert_int_eq(heap_next(&heap), FOREVER);
    heap_free(&heap);
}
END_TEST

START_TEST(a_buffer_that_is_drained_as_it_fills_stays_small)
{
    struct buffer buffer = {0};

    buffer_add(&buffer, TEXT("start "));
    for (uint64_t i = 100000; i < 200000; i++) {
        buffer_add_number(&buffer, i);
        buffer_consume(&buffer, 6);
    }
    buffer_printf(&buffer, " %s", "end");
    ck_assert(text_equal(buffer_text(&buffer), TEXT("199999 end")));
    ck_assert_uint_le(buffer.capacity, 256);

    ck_assert_ptr_null(buffer_reserve(&buffer, SIZE_MAX / 2));
    ck_assert(buffer.failed);
    buffer_free(&buffer);
}
END_TEST

START_TEST(numbers_are_digits_that_fit)
{
    static const uint64_t samples[] = {0, 7, 10, 99, 100, 1798880000000033, UINT64_MAX};
    char space[NUMBER_DIGITS_MAX];
    uint64_t number;

    for (size_t i = 0; i < COUNT_OF(samples); i++)
        ck_assert(text_equal(text_from_number(space, samples[i]),
                             text_of(formatted("%" PRIu64, samples[i]))));
    ck_assert(text_to_number(TEXT("18446744073709551615"), &number) && number == UINT64_MAX);
    ck_assert(!text_to_number(TEXT("18446744073709551616"), &number));
    ck_assert(!text_to_number(TEXT(""), &number));
    ck_assert(!text_to_number(TEXT("-1"), &number));
    ck_assert(!text_to_number(TEXT("1 "), &number));
}
END_TEST

START_TEST(a_paged_array_keeps_its_words_while_it_grows_and_shrinks)
{
    const uint32_t sizes[] = {64, PAGE_WORDS, 4 * PAGE_WORDS, 2 * PAGE_WORDS, 128, 8 * PAGE_WORDS};
    struct paged_array array = {0};

    for (size_t step = 0; step < COUNT_OF(sizes); step++) {
        uint32_t kept = array.size, wrong = 0;

        paged_array_resize(&array, sizes[step]);
        for (uint32_t i = kept; i < sizes[step]; i++)
            paged_array_at(&array, i)->number = 3 * (uint64_t)i;
        for (uint32_t i = 0; i < sizes[step]; i++)
            wrong += paged_array_at(&array, i)->number != 3 * (uint64_t)i;
        ck_assert_uint_eq(wrong, 0);
    }
    paged_array_free(&array);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("containers",
                    a_scan_visits_each_lasting_entry_once_while_the_table_grows_and_shrinks,
                    deadlines_come_out_in_order_and_never_early,
                    a_buffer_that_is_drained_as_it_fills_stays_small, numbers_are_digits_that_fit,
                    a_paged_array_keeps_its_words_while_it_grows_and_shrinks);
}
