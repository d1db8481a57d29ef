/* Rates, the most contended locks and the longest holders: live on a terminal, else one frame. */
#include <stdio.h>
#include <time.h>

#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/display.h"
#include "cli/screen.h"
#include "cli/session.h"

#define DEFAULT_INTERVAL SECOND
#define DEFAULT_ROWS 10

/* The lines of a frame that are not rows of a ranking. */
#define FRAME_LINES 10

static const char *const rated[] = {"grants",   "releases", "renewals",
                                    "failures", "timeouts", "lost"};

struct view {
    const struct options *options;
    struct picket *client;
    json_t *frame;        /* {"stats", "rates", "contended", "longest"} */
    mono_time sampled_at; /* of its stats */
};

/* Oldest first. Slices are read at different times, so tokens order them better than ages do. */
static void merge_holder(json_t *longest, json_t *holder)
{
    int64_t number = field_number(holder, "token");
    size_t place = json_array_size(longest);

    while (place > 0 && field_number(json_array_get(longest, place - 1), "token") > number)
        place--;
    json_array_insert(longest, place, holder);
    json_array_remove(longest, TOP_ROWS_MAX);
}

static enum picket_result read_rankings(struct picket *client, json_t *frame)
{
    json_t *longest = json_array();
    char cursor[CURSOR_SIZE] = "0";

    json_object_set_new(frame, "longest", longest);
    for (bool more = true; more;) {
        char *text;
        enum picket_result result = picket_top(client, cursor, 0, &text);
        json_t *holder;
        size_t i;

        if (result != PICKET_OK)
            return result;
        more = next_cursor(text, cursor);
        json_t *slice = session_parse(text);

        json_array_foreach (json_object_get(slice, "longest"), i, holder) {
            merge_holder(longest, holder);
        }
        json_object_set(frame, "contended", json_object_get(slice, "contended"));
        json_decref(slice);
    }
    return PICKET_OK;
}

static json_t *rates_between(const json_t *before, const json_t *after, duration elapsed)
{
    json_t *rates = json_object();

    if (before == NULL)
        return rates;
    for (size_t i = 0; i < COUNT_OF(rated); i++) {
        int64_t rise = time_max(field_number(after, rated[i]) - field_number(before, rated[i]), 0);

        json_object_set_new(rates, rated[i], json_real((double)rise * SECOND / (double)elapsed));
    }
    return rates;
}

static enum picket_result read_stats(struct view *view)
{
    json_t *stats;
    enum picket_result result = session_leader_stats(view->client, &stats);
    mono_time now = picket_now();

    if (result != PICKET_OK)
        return result;

    const json_t *before = json_object_get(view->frame, "stats");
    duration elapsed = now - view->sampled_at;

    /* Totals start again with each daemon, so an older frame is no use after a takeover. */
    if (before == NULL || field_number(before, "epoch") != field_number(stats, "epoch")) {
        before = json_object_get(stats, "earlier");
        elapsed = field_number(before, "ms_ago") * MILLISECOND;
    }
    json_object_set_new(view->frame, "rates",
                        rates_between(before, stats, time_max(elapsed, MILLISECOND)));
    json_object_set_new(view->frame, "stats", stats);
    view->sampled_at = now;
    return PICKET_OK;
}

static enum picket_result sample(struct view *view)
{
    enum picket_result result = read_rankings(view->client, view->frame);

    return result == PICKET_OK ? read_stats(view) : result;
}

static void render_summary(const json_t *frame, struct buffer *out)
{
    const json_t *stats = json_object_get(frame, "stats");
    char grace[GRACE_LINE_SIZE];

    buffer_add(out, TEXT("picketd "));
    display_add(out, text_of(field_text(stats, "version")));
    buffer_add(out, TEXT(", "));
    display_add(out, text_of(field_text(stats, "state")));
    buffer_printf(out, ", up %s   leases %s   waiters %s   clients %s\n",
                  spell_ms(field_number(stats, "uptime_ms")).text,
                  spell_count(field_number(stats, "leases")).text,
                  spell_count(field_number(stats, "waiters")).text,
                  spell_count(field_number(stats, "clients")).text);
    buffer_printf(out, "%s\n", describe_grace(stats, grace) ? grace : "");
}

static void add_rate(struct grid *grid, const json_t *rate)
{
    double value = json_real_value(rate);
    struct spelling spelling = spell_count((int64_t)value);

    if (value > 0 && value < 10)
        (void)snprintf(spelling.text, sizeof spelling.text, "%.1f", value);
    grid_add(grid, rate != NULL ? spelling.text : "");
}

static void finish_table(struct grid *grid, struct buffer *out, size_t width)
{
    grid->width_limit = width;
    grid->highlight = width > 0;
    grid_render(grid, out);
    grid_free(grid);
}

static void render_rates(const json_t *frame, struct buffer *out, size_t width)
{
    static const struct column columns[] = {
        {.title = "RATES     "},     {"  GRANTS", .right = true}, {"RELEASES", .right = true},
        {"RENEWALS", .right = true}, {"FAILURES", .right = true}, {"TIMEOUTS", .right = true},
        {"    LOST", .right = true},
    };
    struct grid grid = GRID_OF(columns);

    grid_add(&grid, "per second");
    for (size_t i = 0; i < COUNT_OF(rated); i++)
        add_rate(&grid, json_object_get(json_object_get(frame, "rates"), rated[i]));
    grid_add(&grid, "in all");
    for (size_t i = 0; i < COUNT_OF(rated); i++)
        cell_count(&grid, json_object_get(frame, "stats"), rated[i]);
    finish_table(&grid, out, width);
}

static void render_contended(const json_t *locks, size_t rows, struct buffer *out, size_t width)
{
    static const struct column columns[] = {{"MOST CONTENDED", .elastic = true},
                                            {"RECENT CONFLICTS", .right = true},
                                            {"WAITERS", .right = true},
                                            {"LONGEST WAIT", .right = true, .optional = true}};
    struct grid grid = GRID_OF(columns);

    buffer_add(out, json_array_size(locks) > 0 ? TEXT("\n") : TEXT("\nNo lock is contended.\n"));
    for (size_t i = 0; i < rows && i < json_array_size(locks); i++) {
        cell_text(&grid, json_array_get(locks, i), "name");
        cell_count(&grid, json_array_get(locks, i), "conflicts");
        cell_count(&grid, json_array_get(locks, i), "waiters");
        cell_ms(&grid, json_array_get(locks, i), "waited_ms");
    }
    finish_table(&grid, out, width);
}

static void render_longest(const json_t *holders, size_t rows, struct buffer *out, size_t width)
{
    static const struct column columns[] = {
        {"LONGEST HELD", .elastic = true},
        {"HELD", .right = true},
        {"TTL", .right = true},
        {"WAITERS", .right = true},
        IDENTITY_COLUMNS,
        {"NOTES", .optional = true, .elastic = true},
    };
    struct grid grid = GRID_OF(columns);

    buffer_add(out, json_array_size(holders) > 0 ? TEXT("\n") : TEXT("\nNo lock is held.\n"));
    for (size_t i = 0; i < rows && i < json_array_size(holders); i++) {
        const json_t *holder = json_array_get(holders, i);

        cell_text(&grid, holder, "name");
        cell_ms(&grid, holder, "held_ms");
        cell_ms(&grid, holder, "ttl_ms");
        cell_count(&grid, holder, "waiters");
        cells_identity(&grid, holder);
        cell_state(&grid, holder);
    }
    finish_table(&grid, out, width);
}

/* The rankings share `rows`. A `width` of zero means plain text of any width. */
static void render(const json_t *frame, size_t rows, struct buffer *out, size_t width)
{
    const json_t *contended = json_object_get(frame, "contended");
    size_t contended_rows =
        json_array_size(contended) < rows / 2 ? json_array_size(contended) : rows / 2;

    render_summary(frame, out);
    render_rates(frame, out, width);
    render_contended(contended, contended_rows, out, width);
    render_longest(json_object_get(frame, "longest"), rows - contended_rows, out, width);
}

static void keep_rows(json_t *frame, size_t rows)
{
    while (json_array_remove(json_object_get(frame, "contended"), rows) == 0)
        continue;
    while (json_array_remove(json_object_get(frame, "longest"), rows) == 0)
        continue;
}

static duration interval(const struct options *options)
{
    return options->interval_ms > 0 ? options->interval_ms * MILLISECOND : DEFAULT_INTERVAL;
}

static enum picket_result print_frame(struct view *view)
{
    size_t rows = view->options->count > 0 ? (size_t)view->options->count : DEFAULT_ROWS;
    duration pause = view->options->interval_ms * MILLISECOND;
    struct buffer out = {0};

    nanosleep(&(struct timespec){pause / SECOND, pause % SECOND * 1000}, NULL);
    enum picket_result result = sample(view);

    if (result != PICKET_OK)
        return result;
    keep_rows(view->frame, rows);
    if (view->options->json) {
        print_json(json_incref(view->frame));
        return PICKET_OK;
    }
    render(view->frame, 2 * rows, &out, 0);
    (void)fwrite(buffer_text(&out).data, 1, buffer_size(&out), stdout);
    buffer_free(&out);
    return PICKET_OK;
}

static void draw(const struct view *view, enum picket_result result)
{
    struct screen_size size = screen_measure();
    struct buffer out = {0};

    if (view->options->count > 0)
        keep_rows(view->frame, (size_t)view->options->count);
    if (result == PICKET_OK) {
        render(view->frame, size.rows > FRAME_LINES + 2 ? size.rows - FRAME_LINES : 2, &out,
               size.columns);
    } else {
        buffer_add(&out, TEXT("No report, still trying (q leaves):\n"));
        display_add(&out, text_of(picket_last_failure()->message));
    }
    screen_draw(buffer_text(&out));
    buffer_free(&out);
}

/* The pause follows each scan, so that a large table never keeps the server busy with this. */
static void watch(struct view *view)
{
    enum picket_result result = PICKET_OK;
    mono_time due = picket_now() + interval(view->options);

    screen_open();
    for (;;) {
        draw(view, result);
        if (!screen_wait(due))
            return;
        if (picket_now() >= due) {
            result = sample(view);
            due = picket_now() + interval(view->options);
        }
    }
}

int cli_top(const struct options *options)
{
    struct view view = {options, session_open(options), json_object(), 0};
    bool is_live = !options->json && screen_is_available();

    enum picket_result result = PICKET_OK;

    /* A single frame with an interval of its own needs the totals from before that. */
    if (is_live)
        result = sample(&view);
    else if (options->interval_ms > 0)
        result = read_stats(&view);
    if (result == PICKET_OK && is_live)
        watch(&view);
    else if (result == PICKET_OK)
        result = print_frame(&view);
    json_decref(view.frame);
    return session_close(options, view.client, result);
}
