/* Reads what the private Redis prints: passes news on to the log, and keeps its last words. */
#ifndef PRIVATE_REDIS_OUTPUT_H
#define PRIVATE_REDIS_OUTPUT_H

#include <event2/event.h>

#include "base/types.h"

/* A Redis that runs for this long has started well: what it says from then on is news. */
#define SETTLING_TIME SECOND

/* What its words blame, in rising order of precedence. All after the log are the host's doing. */
enum blame {
    BLAMES_NOTHING,
    BLAMES_LOG,
    BLAMES_ACCESS,
    BLAMES_DISK,
    BLAMES_FILE_LIMIT,
    BLAMES_MEMORY,
};

struct redis_output;

/* `path` is Redis's directory, for messages, and must outlive it. NULL with errno set. */
struct redis_output *redis_output_new(struct event_base *base, const char *path);
void redis_output_free(struct redis_output *output);

/* Forgets the last Redis. Returns the file for the next one to write to. */
int redis_output_begin(struct redis_output *output);

/* It has loaded its log, so its words will soon be news. */
void redis_output_settle(struct redis_output *output);

/* From now on nothing is news. */
void redis_output_mute(struct redis_output *output);

/* Reads all that there is. */
void redis_output_drain(struct redis_output *output);

enum blame redis_output_blame(const struct redis_output *output);

/* Logs the last lines that were not news, up to one that blames the host. */
void redis_output_recall(const struct redis_output *output, enum log_level level);

#endif
