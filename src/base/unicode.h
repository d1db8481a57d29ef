/* Which characters must be escaped wherever people read users' text. */
#ifndef BASE_UNICODE_H
#define BASE_UNICODE_H

#include <stdbool.h>
#include <utf8proc.h>

#define ZERO_WIDTH_NON_JOINER 0x200c
#define ZERO_WIDTH_JOINER 0x200d

/* Whether it can break a line, reorder its neighbours or pass unseen. */
static inline bool character_deceives(utf8proc_int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);

    /* Several scripts, and emoji, are spelled with the joiners. */
    if (code == ZERO_WIDTH_JOINER || code == ZERO_WIDTH_NON_JOINER)
        return false;

    /* Blank fillers. The marks among the ignorable choose the shape of what they follow. */
    if (utf8proc_get_property(code)->ignorable && category != UTF8PROC_CATEGORY_MN)
        return true;
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

#endif
