/* status, history, stats and members: one request each, shown as tables. */
#include <stdio.h>

#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/display.h"
#include "cli/session.h"

static void print_holders(const json_t *holders, const char *name)
{
    static const struct column columns[] = {
        {.title = "TOKEN"},         IDENTITY_COLUMNS,       {"HELD", .right = true},
        {"RENEWED", .right = true}, {"TTL", .right = true}, {"NOTES", .optional = true},
    };
    struct grid grid = GRID_OF(columns);
    const json_t *holder;
    char ago[48];
    size_t i;

    json_array_foreach (holders, i, holder) {
        cell_token(&grid, holder);
        cells_identity(&grid, holder);
        cell_ms(&grid, holder, "held_ms");
        (void)snprintf(ago, sizeof ago, "%s ago",
                       spell_ms(field_number(holder, "renewed_ms_ago")).text);
        grid_add(&grid, ago);
        cell_ms(&grid, holder, "ttl_ms");
        cell_notes(&grid, holder, name);
    }
    grid_print(&grid);
    grid_free(&grid);
}

static void print_waiters(const json_t *waiters, const char *name)
{
    static const struct column columns[] = {{.title = "PLACE"},
                                            IDENTITY_COLUMNS,
                                            {"WAITING", .right = true},
                                            {"NOTES", .optional = true}};
    struct grid grid = GRID_OF(columns);
    const json_t *waiter;
    size_t i;

    json_array_foreach (waiters, i, waiter) {
        grid_add(&grid, spell_count((int64_t)i + 1).text);
        cells_identity(&grid, waiter);
        cell_ms(&grid, waiter, "waited_ms");
        cell_notes(&grid, waiter, name);
    }
    grid_print(&grid);
    grid_free(&grid);
}

static void print_section(const json_t *leases, int64_t total, const char *name,
                          void (*print_table)(const json_t *leases, const char *name))
{
    int64_t unlisted = total - (int64_t)json_array_size(leases);

    if (total == 0)
        return;
    putchar('\n');
    print_table(leases, name);
    if (unlisted > 0)
        print_line("and %s more", spell_count(unlisted).text);
}

static void print_status(const json_t *status)
{
    const char *name = field_text(status, "name");
    int64_t holders = field_number(status, "holder_count");
    int64_t waiters = field_number(status, "waiter_count");

    if (holders == 0 && waiters == 0)
        print_line("%s is free", name);
    else
        print_line("%s has %s holder%s and %s waiter%s", name, spell_count(holders).text,
                   holders == 1 ? "" : "s", spell_count(waiters).text, waiters == 1 ? "" : "s");
    print_section(json_object_get(status, "holders"), holders, name, print_holders);
    print_section(json_object_get(status, "waiters"), waiters, name, print_waiters);
}

static void print_history(const json_t *history)
{
    static const struct column columns[] = {
        {.title = "TOKEN"},          IDENTITY_COLUMNS,   {"WAITED", .right = true},
        {"HELD", .right = true},     {.title = "ENDED"}, {"AGO", .right = true},
        {"NOTES", .optional = true},
    };
    struct grid grid = GRID_OF(columns);
    const char *name = field_text(history, "name");
    const json_t *leases = json_object_get(history, "leases");
    const json_t *lease;
    size_t i;

    if (json_array_size(leases) == 0)
        print_line("%s has no recently ended leases", name);
    json_array_foreach (leases, i, lease) {
        cell_token(&grid, lease);
        cells_identity(&grid, lease);
        cell_ms(&grid, lease, "waited_ms");
        cell_ms(&grid, lease, "held_ms");
        cell_text(&grid, lease, "reason");
        cell_ms(&grid, lease, "ended_ms_ago");
        cell_notes(&grid, lease, name);
    }
    grid_print(&grid);
    grid_free(&grid);
}

static void print_stat(const char *key, const json_t *value)
{
    const char *suffix = strrchr(key, '_');
    bool is_time = suffix != NULL && strcmp(suffix, "_ms") == 0;
    bool is_token =
        strcmp(key, "epoch") == 0 || strcmp(key, "last_token") == 0 || strcmp(key, "store_id") == 0;
    struct spelling number = (is_time    ? spell_ms
                              : is_token ? spell_digits
                                         : spell_count)(json_integer_value(value));

    print_line("%-16.*s %s", (int)(is_time ? (size_t)(suffix - key) : strlen(key)), key,
               json_is_string(value) ? json_string_value(value) : number.text);
}

static void print_stats(const json_t *stats)
{
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)stats, key, value) {
        if (json_is_string(value) || json_is_integer(value))
            print_stat(key, value);
        else if (json_is_boolean(value))
            print_line("%-16s %s", key, json_is_true(value) ? "yes" : "no");
    }
}

static void cell_standby_flag(struct grid *grid, const json_t *member, const char *key)
{
    if (strcmp(field_text(member, "role"), "leader") == 0)
        grid_add(grid, "");
    else
        grid_add(grid, json_is_true(json_object_get(member, key)) ? "yes" : "no");
}

static void print_members(const json_t *report)
{
    static const struct column columns[] = {
        {.title = "ADDRESS"},  {.title = "ROLE"}, {.title = "VERSION"},
        {"UP", .right = true}, {.title = "HEIR"}, {.title = "LINKED"},
    };
    struct grid grid = GRID_OF(columns);
    const json_t *member;
    size_t i;

    json_array_foreach (json_object_get(report, "members"), i, member) {
        cell_text(&grid, member, "address");
        cell_text(&grid, member, "role");
        cell_text(&grid, member, "version");
        cell_ms(&grid, member, "uptime_ms");
        cell_standby_flag(&grid, member, "heir");
        cell_standby_flag(&grid, member, "linked");
    }
    grid_print(&grid);
    grid_free(&grid);
}

static int report(const struct options *options,
                  enum picket_result (*ask)(struct picket *, const char *, int64_t, char **),
                  void (*print)(const json_t *report))
{
    struct picket *client = session_open(options);
    char *text;
    enum picket_result result = ask(client, options->names[0], 0, &text);

    if (result == PICKET_OK) {
        json_t *object = session_parse(text);

        if (options->json)
            print_json(json_incref(object));
        else
            print(object);
        json_decref(object);
        if (!options->json && options->command->id != COMMAND_HISTORY)
            session_mention_grace(client);
    }
    return session_close(options, client, result);
}

static enum picket_result ask_stats(struct picket *client, const char *name, int64_t timeout_ms,
                                    char **text)
{
    (void)name;
    return picket_stats(client, timeout_ms, text);
}

static enum picket_result ask_members(struct picket *client, const char *name, int64_t timeout_ms,
                                      char **text)
{
    (void)name;
    return picket_members(client, timeout_ms, text);
}

int cli_status(const struct options *options)
{
    return report(options, picket_status, print_status);
}

int cli_history(const struct options *options)
{
    return report(options, picket_history, print_history);
}

int cli_stats(const struct options *options)
{
    return report(options, ask_stats, print_stats);
}

int cli_members(const struct options *options)
{
    return report(options, ask_members, print_members);
}
