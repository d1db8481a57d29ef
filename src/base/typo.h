/* For "did you mean": how far a word that was typed is from one that is known. */
#ifndef BASE_TYPO_H
#define BASE_TYPO_H

#include "base/text.h"

#define TYPO_KNOWN_MAX 255

/*
 * How many letters must be added, dropped, changed or swapped, in any letter case. A word that was
 * cut short or drawn out, as "password" for "password_file", counts as one such slip. Only the
 * first TYPO_KNOWN_MAX bytes of `known` are compared.
 */
size_t typo_distance(struct text typed, struct text known);

#endif
