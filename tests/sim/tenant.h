/* A client whose user has a quota of leases, and which keeps asking for more. */
#ifndef SIM_TENANT_H
#define SIM_TENANT_H

#include <stdbool.h>

#define TENANT_QUOTA 3

void tenant_begin(bool wanted);
void tenant_finish(void);

#endif
