/*
 * The library under test, behind its adapter. ../README.md has the commands. A pattern is as in
 * wire.h, and is matched against what follows an answer's id.
 *
 * When the test ends, the adapter must exit with 0 at the end of its input.
 */
#ifndef SDK_ADAPTER_H
#define SDK_ADAPTER_H

#include "support/status.h"
#include "support/support.h"

struct adapter;

/* "java" in the program conformance-java. */
const char *library_name(void);

/* `env` is as in struct child_options, or NULL. No other PICKET_ variable is set. */
struct adapter *adapter_start(const char *const *env);

/* Starts one, and opens a patient client. */
struct adapter *adapter_at(const char *servers);

struct child *adapter_child(struct adapter *adapter);

/* Sends a command, id first, and does not wait. */
void begin(struct adapter *adapter, const char *format, ...) FORMAT_AT(2);

/* The next answer with that id, which must match. */
const char *finish(struct adapter *adapter, const char *id, const char *pattern);

/* Both at once, for a command that needs no id. */
const char *call(struct adapter *adapter, const char *pattern, const char *format, ...)
    FORMAT_AT(3);

/* An acquire, given from the name on, which must be granted. Later commands call the lock `id`. */
token take(struct adapter *adapter, const char *id, const char *format, ...) FORMAT_AT(3);

#endif
