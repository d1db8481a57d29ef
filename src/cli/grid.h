/* Tables for people, aligned by display width. Cells are made safe for a terminal. */
#ifndef CLI_GRID_H
#define CLI_GRID_H

#include "base/buffer.h"

#define GRID_COLUMNS_MAX 12

struct column {
    const char *title;
    bool right;    /* aligned to the right */
    bool optional; /* left out if the first rows have nothing in it */
    bool elastic;  /* shortened to fit `width_limit` */
};

struct grid {
    const struct column *columns;
    size_t column_count;
    size_t width_limit; /* zero for none */
    bool highlight;     /* the titles, with terminal escapes */

    size_t widths[GRID_COLUMNS_MAX];
    struct buffer cells;
    struct buffer text;
    bool begun;
};

#define GRID_OF(array) ((struct grid){.columns = (array), .column_count = COUNT_OF(array)})

/* Adds the next cell, row by row. An empty one shows as a dash. */
void grid_add(struct grid *grid, const char *cell);
void grid_add_text(struct grid *grid, struct text cell);

/* Moves the rows so far to `out`, after the titles the first time. Later rows stay in line. */
void grid_render(struct grid *grid, struct buffer *out);

/* The same, to standard output. */
void grid_print(struct grid *grid);

void grid_free(struct grid *grid);

#endif
