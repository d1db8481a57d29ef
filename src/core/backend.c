#include "core/backend.h"

#define SPARE_CAPACITY_MAX 256

void job_trim(struct job *job, bool to_reuse)
{
    if (!to_reuse || job->texts.capacity > SPARE_CAPACITY_MAX)
        buffer_free(&job->texts);
    if (!to_reuse || job->result.text.capacity > SPARE_CAPACITY_MAX)
        buffer_free(&job->result.text);
}

struct job *job_find(const struct table *jobs, uint64_t id)
{
    struct table_entry *entry = NULL;

    while ((entry = table_find(jobs, hash_number(id), entry)) != NULL) {
        struct job *job = CONTAINER_OF(entry, struct job, by_id);

        if (job->id == id)
            return job;
    }
    return NULL;
}
