/* doctor: the daemon makes the findings, and this shows them. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/display.h"
#include "cli/session.h"

#define TEXT_COLUMNS 73

/* Breaks it at blanks, with `label` beside the first line. */
static void print_paragraph(const char *label, const char *paragraph)
{
    for (struct text rest = text_of(paragraph); rest.size > 0; label = "") {
        const char *blank = rest.size > TEXT_COLUMNS ? memrchr(rest.data, ' ', TEXT_COLUMNS) : NULL;
        size_t size = blank != NULL ? (size_t)(blank - rest.data) : rest.size;
        size_t taken = size + (blank != NULL);

        print_line("%-5s %.*s", label, (int)size, rest.data);
        rest = (struct text){rest.data + taken, rest.size - taken};
    }
}

/* Returns how many there are. */
static size_t print_findings(const json_t *report, const char *severity, const char *label)
{
    const json_t *finding;
    size_t count = 0;
    size_t i;

    json_array_foreach (json_object_get(report, "findings"), i, finding) {
        if (strcmp(field_text(finding, "severity"), severity) != 0)
            continue;
        putchar('\n');
        print_paragraph(label, field_text(finding, "problem"));
        print_paragraph("", field_text(finding, "cure"));
        count++;
    }
    return count;
}

static void print_heading(const json_t *report)
{
    const json_t *redis = json_object_get(report, "redis");
    int64_t daemons = field_number(report, "daemons");
    int64_t replicas = field_number(redis, "replicas");

    if (!json_is_true(json_object_get(redis, "up")))
        print_line("Checked only the daemon at %s.", field_text(report, "address"));
    else if (strcmp(field_text(redis, "kind"), "private") == 0)
        print_line("Checked the daemon at %s and its private %s.", field_text(report, "address"),
                   field_text(redis, "server"));
    else
        print_line("Checked %s daemon%s, and %s at %s with %s replica%s.",
                   spell_count(daemons).text, daemons == 1 ? "" : "s", field_text(redis, "server"),
                   field_text(redis, "address"), spell_count(replicas).text,
                   replicas == 1 ? "" : "s");
}

static void print_report(const json_t *report)
{
    print_heading(report);

    size_t risks = print_findings(report, "risk", "RISK");

    (void)print_findings(report, "note", "note");
    putchar('\n');
    if (risks == 0)
        print_line("Found nothing that needs mending.");
    else
        print_line("Found %zu risk%s of a lost lock or a grace period.", risks,
                   risks == 1 ? "" : "s");
}

int cli_doctor(const struct options *options)
{
    struct picket *client = session_open(options);
    char *text;
    enum picket_result result = picket_doctor(client, 0, &text);
    int status = session_close(options, client, result);

    if (result != PICKET_OK)
        return status;

    json_t *report = session_parse(text);
    bool is_ok = json_is_true(json_object_get(report, "ok"));

    if (options->json)
        print_json(json_incref(report));
    else
        print_report(report);
    json_decref(report);
    return is_ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
