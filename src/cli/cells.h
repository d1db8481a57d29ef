/* Table cells made from the fields of the server's reports. A missing field gives an empty cell. */
#ifndef CLI_CELLS_H
#define CLI_CELLS_H

#include <jansson.h>

#include "cli/grid.h"

void cell_text(struct grid *grid, const json_t *object, const char *key);
void cell_ms(struct grid *grid, const json_t *object, const char *key);
void cell_count(struct grid *grid, const json_t *object, const char *key);
void cell_token(struct grid *grid, const json_t *lease);

/* Owner, user and address: three cells. */
#define IDENTITY_COLUMNS                                                                           \
    {"OWNER", .elastic = true}, {"USER", .optional = true, .elastic = true},                       \
    {                                                                                              \
        "FROM", .elastic = true                                                                    \
    }
void cells_identity(struct grid *grid, const json_t *lease);

/* What may explain a long hold: a pin, a minimum hold, a wait for another lock, and so on. */
void cell_state(struct grid *grid, const json_t *lease);

/* That, and whatever else sets a lease apart from a plain one on `name`, such as "shared, revoked".
 */
void cell_notes(struct grid *grid, const json_t *lease, const char *name);

#endif
