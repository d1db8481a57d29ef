#ifndef SUPPORT_IDENTITY_H
#define SUPPORT_IDENTITY_H

#include "support/certificates.h"

/*
 * A certificate for `hosts`, such as "DNS:localhost,IP:127.0.0.1", that lasts `days`. It signs
 * itself, and is added to the authorities of `trusting`.
 */
struct identity identity_make(const struct certificates *trusting, const char *hosts, int days);

#endif
