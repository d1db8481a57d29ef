#include "base/typo.h"

#include <ctype.h>

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Levenshtein's distance, where swapping two neighbours is one edit. It keeps the last 3 rows. */
static size_t edit_distance(struct text typed, struct text known)
{
    size_t rows[3][TYPO_KNOWN_MAX + 1] = {{0}};

    for (size_t j = 0; j <= known.size; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= typed.size; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= known.size; j++) {
            size_t changed = above[j - 1] + !same_letter(typed.data[i - 1], known.data[j - 1]);

            row[j] = least(changed, least(row[j - 1], above[j]) + 1);
            if (i > 1 && j > 1 && same_letter(typed.data[i - 1], known.data[j - 2]) &&
                same_letter(typed.data[i - 2], known.data[j - 1]))
                row[j] = least(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[typed.size % 3][known.size];
}

size_t typo_distance(struct text typed, struct text known)
{
    bool overlaps = least(typed.size, known.size) >= 3 &&
                    (memmem(typed.data, typed.size, known.data, known.size) != NULL ||
                     memmem(known.data, known.size, typed.data, typed.size) != NULL);

    known.size = least(known.size, TYPO_KNOWN_MAX);
    return least(edit_distance(typed, known), overlaps ? 1 : SIZE_MAX);
}
