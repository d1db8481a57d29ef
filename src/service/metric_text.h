/* Prometheus's text format. Every name gets the prefix picket_. */
#ifndef SERVICE_METRIC_TEXT_H
#define SERVICE_METRIC_TEXT_H

#include "base/buffer.h"

/* The HELP and TYPE lines alone, for a metric with labels. */
void metric_introduce(struct buffer *out, const char *type, const char *name, const char *help);

void metric_counter(struct buffer *out, const char *name, uint64_t value, const char *help);
void metric_gauge(struct buffer *out, const char *name, double value, const char *help);

#endif
