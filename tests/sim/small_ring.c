/*
 * Linked with --wrap=history_new, this gives the service the smallest ring of ended leases. Setting
 * up the usual megabytes would take most of a short run's time under the sanitizers.
 */
#include "core/history.h"

struct history *__real_history_new(size_t size);
struct history *__wrap_history_new(size_t size);

struct history *__wrap_history_new(size_t size)
{
    (void)size;
    return __real_history_new(HISTORY_SIZE_MIN);
}
