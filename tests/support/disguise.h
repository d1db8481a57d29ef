/* A proxy on loopback that makes a real Redis look like another server, by editing its bytes. */
#ifndef SUPPORT_DISGUISE_H
#define SUPPORT_DISGUISE_H

#include "support/fixture.h"

/*
 * Wherever `mark` starts, in either direction, `bytes` overwrite what is there, so no length
 * changes. A ? among them becomes a letter that differs from one time to the next.
 */
struct edit {
    const char *mark;
    const char *bytes;
};

/* `edits` end with a NULL mark. Returns its URL. It runs in a process that ends with the test. */
const char *disguise_start(int redis_port, const struct edit *edits);

#endif
