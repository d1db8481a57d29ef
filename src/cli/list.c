/* Lists locks page by page, in bounded memory. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/display.h"
#include "cli/session.h"
#include "cli/skim.h"

/* A list that ends within this many locks is sorted. */
#define SORTED_MAX 1000

#define LIST_START "{\"locks\":["

static const struct column columns[] = {
    {.title = "NAME"},  {"HOLDERS", .right = true},  {"WAITERS", .right = true},
    {.title = "OWNER"}, {"HELD", .right = true},     {"TTL", .right = true},
    {.title = "TOKEN"}, {"NOTES", .optional = true},
};

struct listing {
    const struct options *options;
    struct grid grid;
    json_t *pending;
    size_t printed; /* not counting those that were printed quickly */
    char *page;
    struct skimmer skimmer;
    struct buffer names;
};

/* A row describes the oldest holder. */
static void add_row(struct grid *grid, const json_t *lock)
{
    const json_t *holder = json_array_get(json_object_get(lock, "holders"), 0);

    cell_text(grid, lock, "name");
    cell_count(grid, lock, "holder_count");
    cell_count(grid, lock, "waiter_count");
    cell_text(grid, holder, "owner");
    cell_ms(grid, holder, "held_ms");
    cell_ms(grid, holder, "ttl_ms");
    cell_token(grid, holder);
    cell_state(grid, holder);
}

static void print_lock(struct listing *listing, const json_t *lock)
{
    if (listing->options->json) {
        (void)fputs(listing->printed == 0 ? LIST_START : ",", stdout);
        print_json_part(lock);
    } else if (listing->options->names_only) {
        print_line("%s", field_text(lock, "name"));
    } else {
        add_row(&listing->grid, lock);
    }
    listing->printed++;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(field_text(*(json_t *const *)a, "name"),
                      field_text(*(json_t *const *)b, "name"));
}

static void print_pending(struct listing *listing, bool sorted)
{
    size_t count = json_array_size(listing->pending);
    json_t **locks = must_resize(NULL, count + 1, sizeof(json_t *));

    for (size_t i = 0; i < count; i++)
        locks[i] = json_array_get(listing->pending, i);
    if (sorted)
        qsort(locks, count, sizeof(json_t *), by_name);
    for (size_t i = 0; i < count; i++)
        print_lock(listing, locks[i]);
    grid_print(&listing->grid);
    json_array_clear(listing->pending);
    free(locks);
}

/* Parsing is most of the cost of a long list, and JSON that is passed on needs none. */
static bool pass_on(const char *page)
{
    const char *end = strstr(page, "]," CURSOR_KEY);

    if (end == NULL || !text_starts_with(text_of(page), TEXT(LIST_START)))
        return false;
    page += strlen(LIST_START);
    if (end > page) {
        putchar(',');
        print_json_text((struct text){page, (size_t)(end - page)});
    }
    return true;
}

static void add_plain_row(struct grid *grid, const struct plain_lock *lock)
{
    grid_add_text(grid, lock->name);
    grid_add(grid, spell_count(lock->holder_count).text);
    grid_add(grid, spell_count(lock->waiter_count).text);
    grid_add_text(grid, lock->owner);
    grid_add(grid, spell_ms(lock->held_ms).text);
    grid_add(grid, spell_ms(lock->ttl_ms).text);
    grid_add_text(grid, lock->token);
    grid_add(grid, "");
}

static void print_skimmed(void *context, struct text json, const struct plain_lock *plain)
{
    struct listing *listing = context;

    if (plain == NULL) {
        json_t *lock = session_parse(strndup(json.data, json.size));

        print_lock(listing, lock);
        json_decref(lock);
    } else if (listing->options->names_only) {
        display_add(&listing->names, plain->name);
        buffer_add(&listing->names, TEXT("\n"));
    } else {
        add_plain_row(&listing->grid, plain);
    }
}

/* For the pages of a list that is too long to sort. */
static bool print_quickly(struct listing *listing)
{
    if (listing->options->json)
        return pass_on(listing->page);
    if (!skim_page(&listing->skimmer, text_of(listing->page), print_skimmed, listing))
        return false;
    if (listing->names.failed)
        out_of_memory();
    (void)fwrite(buffer_text(&listing->names).data, 1, buffer_size(&listing->names), stdout);
    buffer_clear(&listing->names);
    grid_print(&listing->grid);
    return true;
}

static void *print_page(void *context)
{
    struct listing *listing = context;

    if (listing->printed > 0 && print_quickly(listing)) {
        free(listing->page);
        return NULL;
    }
    json_t *page = session_parse(listing->page);

    json_array_extend(listing->pending, json_object_get(page, "locks"));
    json_decref(page);
    if (listing->printed > 0 || json_array_size(listing->pending) > SORTED_MAX)
        print_pending(listing, false);
    return NULL;
}

/* A thread prints each page while the server prepares the next. */
static enum picket_result print_pages(struct listing *listing, struct picket *client)
{
    char cursor[CURSOR_SIZE] = "0";
    pthread_t printer;
    bool printing = false;

    for (bool more = true; more && !ferror(stdout);) {
        char *page;
        enum picket_result result =
            picket_list(client, listing->options->prefix, cursor, 0, 0, &page);

        if (printing)
            pthread_join(printer, NULL);
        if (result != PICKET_OK)
            return result;
        more = next_cursor(page, cursor);
        listing->page = page;
        printing = more && pthread_create(&printer, NULL, print_page, listing) == 0;
        if (!printing)
            print_page(listing);
    }
    if (printing)
        pthread_join(printer, NULL);
    print_pending(listing, true);
    return PICKET_OK;
}

static void explain_empty(const char *prefix)
{
    if (prefix == NULL)
        complain("no locks are held");
    else
        complain("no locks are held under %s%s", prefix,
                 strchr(prefix, '*') != NULL ? ", which is the start of a name, not a pattern"
                                             : "");
}

int cli_list(const struct options *options)
{
    struct picket *client = session_open(options);
    struct listing listing = {
        .options = options, .grid = GRID_OF(columns), .pending = json_array()};
    enum picket_result result = print_pages(&listing, client);

    /* A list that broke off is left unfinished, so that no program takes it for the whole. */
    if (result == PICKET_OK && options->json)
        puts(listing.printed == 0 ? LIST_START "]}" : "]}");
    else if (result == PICKET_OK && listing.printed == 0 && !options->names_only)
        explain_empty(options->prefix);
    if (result == PICKET_OK && !options->json && !options->names_only)
        session_mention_grace(client);
    json_decref(listing.pending);
    grid_free(&listing.grid);
    skimmer_free(&listing.skimmer);
    buffer_free(&listing.names);
    return session_close(options, client, result);
}
