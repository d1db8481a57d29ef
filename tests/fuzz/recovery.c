/*
 * A daemon that starts on anything at all in Redis. The input is texts between bars: the counter,
 * the four fields of the head, and then leases. It may serve, wait or refuse, but not crash.
 */
#include "fuzz.h"
#include "rig.h"
#include "sim/run.h"

static const struct dataset *read_dataset(struct text input)
{
    static const char *const names[] = {
        FIELD_FORMAT, FIELD_POSITION, FIELD_LEADER, FIELD_ROSTER, "1", "2", "3", "4", "5", "6"};
    struct text counter = text_cut(&input, '|');
    struct text writes[2 * COUNT_OF(names)];
    struct store_call call = {.writes = writes};

    for (size_t i = 0; i < COUNT_OF(names) && input.size > 0; i++) {
        writes[call.write_count++] = text_of(names[i]);
        writes[call.write_count++] = text_cut(&input, '|');
    }

    struct dataset *dataset = dataset_write(&empty_dataset, &call);

    dataset->counter = counter;
    return dataset;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct service_policy policy = {.limits = {.leases = 20, .waiters = 10}};
    struct service *service =
        rig_open(read_dataset((struct text){(const char *)data, size}), TEXT(""), &policy);
    struct client *client = client_new(service, NULL, "127.0.0.1:50000", rig_now());

    client_receive(client,
                   TEXT("LIST\nSTATUS a\nRENEW a 1\nACQUIRE a wait=100ms\nRELEASE b 2\nHISTORY b\n"
                        "RESUME\nSTATS\n"),
                   rig_now());
    rig_run(300 * MILLISECOND);
    client_free(client, rig_now());
    rig_close();
    return 0;
}
