#include "cli/grid.h"

#include <stdio.h>

#include "base/memory.h"
#include "cli/display.h"

#define GAP 2

/* A longer cell pushes the rest of its own row aside, instead of widening every row. */
#define ALIGNED_WIDTH_MAX 60
#define ELASTIC_WIDTH_MIN 8

struct cell {
    size_t offset;
    size_t size;
    size_t width;
};

void grid_add(struct grid *grid, const char *cell)
{
    grid_add_text(grid, text_of(cell));
}

void grid_add_text(struct grid *grid, struct text cell)
{
    struct cell added = {.offset = buffer_size(&grid->text)};

    added.width = display_add(&grid->text, cell);
    added.size = buffer_size(&grid->text) - added.offset;
    buffer_add(&grid->cells, (struct text){(const char *)&added, sizeof added});
}

static void widen(struct grid *grid, size_t column, size_t width)
{
    if (width > ALIGNED_WIDTH_MAX && grid->width_limit == 0)
        width = ALIGNED_WIDTH_MAX;
    if (width > grid->widths[column])
        grid->widths[column] = width;
}

static void measure(struct grid *grid, const struct cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t column = i % grid->column_count;

        if (!grid->begun || grid->widths[column] > 0)
            widen(grid, column, cells[i].width);
    }
    for (size_t column = 0; column < grid->column_count; column++) {
        if (grid->widths[column] > 0 || !grid->columns[column].optional)
            widen(grid, column, strlen(grid->columns[column].title));
    }
}

static void shrink_to_limit(struct grid *grid)
{
    for (;;) {
        size_t total = 0;
        size_t *widest = NULL;

        for (size_t i = 0; i < grid->column_count; i++) {
            size_t *width = &grid->widths[i];

            total += *width > 0 ? *width + GAP : 0;
            if (grid->columns[i].elastic && *width > ELASTIC_WIDTH_MIN &&
                (widest == NULL || *width > *widest))
                widest = width;
        }
        if (total <= grid->width_limit + GAP || widest == NULL)
            return;
        --*widest;
    }
}

static void add_blanks(struct buffer *out, size_t count)
{
    char *room = buffer_reserve(out, count);

    if (room != NULL) {
        memset(room, ' ', count);
        out->end += count;
    }
}

/* `blanks` carries the padding that is owed, so that no line ends in blanks. */
static void render_cell(const struct grid *grid, struct buffer *out, size_t column,
                        struct text text, size_t width, size_t *blanks)
{
    size_t room = grid->widths[column];
    bool right = grid->columns[column].right;

    if (room == 0)
        return;
    size_t padding = room > width ? room - width : 0;

    add_blanks(out, *blanks + (right ? padding : 0));
    if (width > room && grid->width_limit > 0) {
        padding = room - 1 - display_add(out, display_fit(text, room - 1));
        buffer_add(out, TEXT("~"));
    } else {
        buffer_add(out, text);
    }
    *blanks = GAP + (right ? 0 : padding);
}

static void render_titles(const struct grid *grid, struct buffer *out)
{
    size_t blanks = 0;

    if (grid->highlight)
        buffer_add(out, TEXT("\033[1m"));
    for (size_t column = 0; column < grid->column_count; column++) {
        struct text title = text_of(grid->columns[column].title);

        render_cell(grid, out, column, title, title.size, &blanks);
    }
    buffer_add(out, grid->highlight ? TEXT("\033[m\n") : TEXT("\n"));
}

static void render_row(const struct grid *grid, struct buffer *out, const struct cell *cells)
{
    size_t blanks = 0;

    for (size_t column = 0; column < grid->column_count; column++) {
        const struct cell *cell = &cells[column];
        struct text text = {buffer_text(&grid->text).data + cell->offset, cell->size};

        if (cell->size == 0)
            render_cell(grid, out, column, TEXT("-"), 1, &blanks);
        else
            render_cell(grid, out, column, text, cell->width, &blanks);
    }
    buffer_add(out, TEXT("\n"));
}

void grid_render(struct grid *grid, struct buffer *out)
{
    const struct cell *cells = (const struct cell *)(void *)grid->cells.data;
    size_t count = buffer_size(&grid->cells) / sizeof *cells;

    if (grid->cells.failed || grid->text.failed)
        out_of_memory();
    if (count == 0)
        return;
    measure(grid, cells, count);
    if (grid->width_limit > 0)
        shrink_to_limit(grid);
    if (!grid->begun)
        render_titles(grid, out);
    grid->begun = true;
    for (size_t i = 0; i < count; i += grid->column_count)
        render_row(grid, out, cells + i);
    buffer_clear(&grid->cells);
    buffer_clear(&grid->text);
    if (out->failed)
        out_of_memory();
}

void grid_print(struct grid *grid)
{
    struct buffer out = {0};

    grid_render(grid, &out);
    (void)fwrite(buffer_text(&out).data, 1, buffer_size(&out), stdout);
    buffer_free(&out);
}

void grid_free(struct grid *grid)
{
    buffer_free(&grid->cells);
    buffer_free(&grid->text);
}
