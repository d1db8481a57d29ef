#include "store/tokens.h"

/* No clock may take the counter beyond this. It leaves twelve days at the highest rate. */
#define JUMP_LIMIT (TOKEN_LIMIT - (UINT64_C(1) << 40))

/* So that a full commit of grants, made faster than the clock runs, need not wait for it. */
#ifndef TOKEN_BURST
#define TOKEN_BURST 1024
#endif

void tokens_init(struct tokens *tokens)
{
    *tokens = (struct tokens){.lead = -FOREVER};
}

void tokens_learn(struct tokens *tokens, token known, mono_time now)
{
    if (known != 0)
        tokens->lead = time_max(tokens->lead, (int64_t)known - now);
    if (tokens->newest < known)
        tokens->newest = known;
}

void tokens_learn_fresh(struct tokens *tokens, token known, mono_time now)
{
    if (tokens->newest < known)
        tokens->lead = -FOREVER;
    tokens_learn(tokens, known, now);
}

token tokens_floor(const struct tokens *tokens, wall_time wall, mono_time now)
{
    return (token)time_max(time_max(wall, now + tokens->lead), (int64_t)tokens->last);
}

static bool jump(struct tokens *tokens, token to, mono_time now)
{
    if (to <= tokens->last || to >= JUMP_LIMIT)
        return false;
    tokens->last = tokens->anchor = to;
    tokens->anchored_at = now;
    return true;
}

token tokens_begin_epoch(struct tokens *tokens, token counter, wall_time wall, mono_time now)
{
    token floor = tokens_floor(tokens, wall, now);

    return jump(tokens, (counter > floor ? counter : floor) + 1, now) ? tokens->last : 0;
}

/* When the clock reaches the last token. */
static mono_time caught_up_at(const struct tokens *tokens)
{
    return tokens->anchored_at + (duration)(tokens->last - tokens->anchor);
}

token tokens_next(struct tokens *tokens, wall_time wall, mono_time now)
{
    if (jump(tokens, (token)time_max(wall, 0), now))
        return tokens->last;

    /* Idle time buys no more, since others count from the last token that they saw. */
    if (caught_up_at(tokens) < now) {
        tokens->anchor = tokens->last;
        tokens->anchored_at = now - 1;
    }
    return ++tokens->last;
}

bool tokens_accept(struct tokens *tokens, token claimed, wall_time wall, mono_time now)
{
    return claimed != 0 && claimed <= tokens_floor(tokens, wall, now) &&
           (claimed <= tokens->last || jump(tokens, claimed, now));
}

mono_time tokens_paced_until(const struct tokens *tokens)
{
    return caught_up_at(tokens) - TOKEN_BURST;
}
