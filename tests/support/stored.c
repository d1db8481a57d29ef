#include "support/stored.h"

#include <stdlib.h>

const char *stored_field(struct test_redis *redis, const char *field)
{
    return test_redis_text(redis, "HGET " STATE_KEY " %s", field);
}

int64_t stored_position(struct test_redis *redis, const char *key)
{
    const char *label = formatted("\t%s=", key);
    const char *word = strstr(formatted("\t%s", stored_field(redis, "position")), label);

    return word != NULL ? strtoll(word + strlen(label), NULL, 10) : 0;
}

size_t stored_heirs(struct test_redis *redis)
{
    size_t count = 0;

    for (const char *rest = stored_field(redis, "leader"); (rest = strstr(rest, "heir=")); rest++)
        count++;
    return count;
}
