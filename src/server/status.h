#ifndef SERVER_STATUS_H
#define SERVER_STATUS_H

#include "service/service.h"

/* Appends one line's worth, without a newline, on what the daemon is doing. */
void status_describe(const struct store_status *status, bool linked, struct buffer *out);

#endif
