#include "cli/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "cli/flags.h"

#define SOCKET_PATH_SIZE 108

static void export_flag(const struct flag *flag, const void *field)
{
    char number[32];

    if (flag->type == FLAG_ON) {
        if (*(const bool *)field)
            setenv(flag->variable, "yes", 1);
    } else if (flag->type == FLAG_DURATION) {
        (void)snprintf(number, sizeof number, "%" PRId64 "ms", *(const int64_t *)field);
        if (*(const int64_t *)field > 0)
            setenv(flag->variable, number, 1);
    } else if (*(const char *const *)field != NULL) {
        const char *value = *(const char *const *)field;

        /* The command may change its directory. */
        char *absolute = flag->type == FLAG_FILE && value[0] != '/' ? realpath(value, NULL) : NULL;

        setenv(flag->variable, absolute != NULL ? absolute : value, 1);
        free(absolute);
    }
}

/* The command may change its directory, and a socket's path may be relative. */
static void export_socket_paths(const char *servers)
{
    struct buffer list = {0};

    for (struct text rest = text_of(servers); rest.size > 0;) {
        struct text item = text_cut(&rest, ',');
        char path[SOCKET_PATH_SIZE];
        char *absolute = NULL;

        while (text_starts_with(item, TEXT(" ")))
            text_cut(&item, ' ');
        struct text tail = item;

        if (text_equal(text_cut(&tail, ':'), TEXT("unix")) && text_copy(path, sizeof path, tail) &&
            path[0] != '/')
            absolute = realpath(path, NULL);
        if (absolute != NULL && strlen(absolute) < sizeof path)
            buffer_printf(&list, ",unix:%s", absolute);
        else
            buffer_printf(&list, ",%.*s", TEXT_ARGS(item));
        free(absolute);
    }
    buffer_add(&list, (struct text){"", 1});
    if (!list.failed && buffer_size(&list) > 1)
        setenv("PICKET_SERVER", buffer_text(&list).data + 1, 1);
    buffer_free(&list);
}

void settings_export(const struct options *options)
{
    if (options->server.secret != NULL)
        setenv(SECRET_VARIABLE, options->server.secret, 1);
    unsetenv(options->server.secret != NULL ? "PICKET_SECRET_FILE" : SECRET_VARIABLE);
    for (const struct flag *flag = cli_flags; flag->name != NULL; flag++) {
        if (flag->variable != NULL)
            export_flag(flag, (const char *)options + flag->offset);
    }
    if (options->server.servers != NULL)
        export_socket_paths(options->server.servers);
}
