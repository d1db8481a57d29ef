#ifndef SERVICE_STATS_H
#define SERVICE_STATS_H

#include "service/service.h"

/* Adds what STATS tells of this daemon to the JSON object that is open in `out`. */
void stats_add(const struct service *service, struct buffer *out, mono_time now);

#endif
