/* A full-screen view on the terminal, which is put back as it was however the program ends. */
#ifndef CLI_SCREEN_H
#define CLI_SCREEN_H

#include "base/text.h"

struct screen_size {
    size_t rows;
    size_t columns;
};

/* Whether standard output is a terminal that can show one. */
bool screen_is_available(void);

void screen_open(void);
struct screen_size screen_measure(void);

/* Replaces what is shown. Whatever does not fit is cut off. */
void screen_draw(struct text lines);

/* Waits until `until`, a key or a change of size. Returns false if the user wants to leave. */
bool screen_wait(mono_time until);

#endif
