/* Keeps a warning that clients can provoke from filling the log. Zeroed, it is ready. */
#ifndef SERVER_COMPLAINT_H
#define SERVER_COMPLAINT_H

#include "base/types.h"

#define COMPLAINT_INTERVAL (10 * SECOND)

struct complaint {
    mono_time quiet_until;
};

static inline bool complaint_is_due(struct complaint *complaint, mono_time now)
{
    if (now < complaint->quiet_until)
        return false;
    complaint->quiet_until = now + COMPLAINT_INTERVAL;
    return true;
}

#endif
