/*
 * A daemon that starts on anything at all. It may serve, wait or refuse, but not crash.
 *
 * The input is texts between bars: the state file, the counter, the four fields of the head, and
 * then the table. There, a text that starts with + or - is the changes of the log's next entry, and
 * any other is a lease of format 1. No fuzzer would guess the sums, so they are filled in here.
 */
#include "fuzz.h"
#include "rig.h"
#include "sim/run.h"
#include "store/log_entry.h"

#define TABLE_FIELDS 8

static const struct dataset *with_field(const struct dataset *dataset, struct text prefix,
                                        uint64_t number, struct text value)
{
    struct buffer name = {0};

    buffer_add(&name, prefix);
    if (number > 0)
        buffer_add_number(&name, number);

    struct text writes[] = {run_copy(buffer_text(&name)), run_copy(value)};

    buffer_free(&name);
    return dataset_write(dataset, &(struct store_call){.writes = writes, .write_count = 2});
}

static const struct dataset *with_table(const struct dataset *dataset, struct text input,
                                        uint64_t *sum)
{
    struct log_draft entry = {0};
    uint64_t entries = 0;

    for (uint64_t i = 1; i <= TABLE_FIELDS && input.size > 0; i++) {
        struct text text = text_cut(&input, '|');

        if (!text_starts_with(text, TEXT("+")) && !text_starts_with(text, TEXT("-"))) {
            dataset = with_field(dataset, TEXT(""), i, text);
            continue;
        }
        log_entry_begin(&entry);
        buffer_add(&entry.text, TEXT("\n"));
        buffer_add(&entry.text, text);
        text = log_entry_seal(&entry, ++entries, sum);
        dataset = with_field(dataset, TEXT(FIELD_ENTRY), entries, text);
    }
    buffer_free(&entry.text);
    return dataset;
}

static const struct dataset *read_dataset(struct text input)
{
    struct dataset *counted = run_allocate(sizeof *counted);
    struct buffer position = {0};
    uint64_t sum = 0;
    uint64_t number;

    counted->counter = text_cut(&input, '|');

    /* Redis would refuse to add to anything else, and the link would go down. */
    if (!text_to_number(counted->counter, &number))
        counted->counter = TEXT("");

    const struct dataset *dataset =
        with_field(counted, TEXT(FIELD_FORMAT), 0, text_cut(&input, '|'));

    buffer_add(&position, text_cut(&input, '|'));
    dataset = with_field(dataset, TEXT(FIELD_LEADER), 0, text_cut(&input, '|'));
    dataset = with_field(dataset, TEXT(FIELD_ROSTER), 0, text_cut(&input, '|'));
    dataset = with_table(dataset, input, &sum);
    if (sum != 0) {
        buffer_add(&position, TEXT("\tsum="));
        buffer_add_number(&position, sum);
    }
    dataset = with_field(dataset, TEXT(FIELD_POSITION), 0, buffer_text(&position));
    buffer_free(&position);
    return dataset;
}

static struct text pad_state_file(struct text text)
{
    if (text.size == 0 || text.size >= STATE_FILE_SIZE)
        return text;

    char *padded = memset(run_allocate(STATE_FILE_SIZE), ' ', STATE_FILE_SIZE);

    return (struct text){memcpy(padded, text.data, text.size), STATE_FILE_SIZE};
}

static void converse(struct service *service)
{
    struct client *client = client_new(service, NULL, "127.0.0.1:50000", rig_now());

    client_receive(client,
                   TEXT("LIST\nSTATUS a\nRENEW a 1\nRECLAIM b 5 ttl=1s limit=3 slot=2\n"
                        "ACQUIRE a wait=100ms\nRELEASE b 2\nHISTORY b\nINIT\nRESUME\nSTATS\n"),
                   rig_now());
    rig_run(1500 * MILLISECOND);
    client_free(client, rig_now());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct service_policy policy = {
        .limits = {.leases = 20, .waiters = 10, .max_pin = 24 * HOUR}};
    struct text input = {(const char *)data, size};
    struct text state_file = pad_state_file(text_cut(&input, '|'));
    struct service *service = rig_open(read_dataset(input), state_file, &policy);

    if (service != NULL) {
        converse(service);

        /* It can read the state file that it wrote. */
        REQUIRE(rig_restart() != NULL);
    }
    rig_close();
    return 0;
}
