#ifndef OS_CLOCK_H
#define OS_CLOCK_H

#include "base/types.h"

/* Never steps, and keeps counting while the host is suspended (CLOCK_BOOTTIME). */
mono_time clock_now(void);

wall_time clock_wall(void);

#endif
