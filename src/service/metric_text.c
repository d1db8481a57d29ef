#include "service/metric_text.h"

#include <inttypes.h>

void metric_introduce(struct buffer *out, const char *type, const char *name, const char *help)
{
    buffer_printf(out, "# HELP picket_%s %s\n# TYPE picket_%s %s\n", name, help, name, type);
}

void metric_counter(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    metric_introduce(out, "counter", name, help);
    buffer_printf(out, "picket_%s %" PRIu64 "\n", name, value);
}

void metric_gauge(struct buffer *out, const char *name, double value, const char *help)
{
    metric_introduce(out, "gauge", name, help);
    buffer_printf(out, "picket_%s %.15g\n", name, value);
}
