#include "config/loader.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "protocol/names.h"

struct allocation {
    struct allocation *next;
    size_t size;
    max_align_t data[];
};

void *loader_allocate(struct loader *loader, size_t count, size_t size)
{
    struct allocation *allocation = must_allocate(sizeof *allocation + count * size);

    allocation->next = loader->config->allocations;
    allocation->size = count * size;
    loader->config->allocations = allocation;
    return allocation->data;
}

char *loader_copy(struct loader *loader, struct text text)
{
    char *copy = loader_allocate(loader, text.size + 1, 1);

    (void)text_copy(copy, text.size + 1, text);
    return copy;
}

void loader_free_allocations(struct config *config)
{
    while (config->allocations != NULL) {
        struct allocation *allocation = config->allocations;

        config->allocations = allocation->next;
        explicit_bzero(allocation->data, allocation->size);
        free(allocation);
    }
}

int source_rank(struct source source)
{
    if (source.flag != NULL)
        return 3;
    if (source.variable != NULL)
        return 2;
    return source.line > 0 ? 1 : 0;
}

bool loader_fail(struct loader *loader, struct source source, const char *format, ...)
{
    va_list arguments;
    int size = 0;

    if (source.flag != NULL)
        size = snprintf(loader->error, CONFIG_ERROR_MAX, "%s: ", source.flag);
    else if (source.variable != NULL)
        size = snprintf(loader->error, CONFIG_ERROR_MAX, "%.200s: ", source.variable);
    else if (source.line > 0)
        size = snprintf(loader->error, CONFIG_ERROR_MAX, "%.400s:%zu: ", loader->file, source.line);
    va_start(arguments, format);
    (void)vsnprintf(loader->error + size, CONFIG_ERROR_MAX - (size_t)size, format, arguments);
    va_end(arguments);
    return false;
}

bool loader_fail_tls(struct loader *loader, const char *const names[3], const char *error)
{
    for (size_t i = 0; i < 3; i++) {
        size_t offset = settings_find(&daemon_settings, names[i])->offset;
        const char *path = *(const char **)(void *)((char *)loader->config + offset);

        if (path != NULL && strstr(error, path) != NULL)
            return loader_fail(loader, loader_given(loader, names[i])->source, "%s: %s", names[i],
                               error);
    }
    return loader_fail(loader, (struct source){0}, "%s", error);
}

const char *loader_text_fault(const struct setting *setting, struct text text)
{
    const char *fault = NULL;

    if (setting->list_max == 0 && memchr(text.data, '\n', text.size) != NULL)
        return "has several lines, but takes one";
    while (fault == NULL && text.size > 0)
        fault = label_fault(text_cut(&text, '\n'));
    return fault;
}

bool same_string(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

const char *shown_safely(const char *text)
{
    return strpbrk(text, "@=") != NULL || strstr(text, "://") != NULL ? "..." : text;
}

struct given *loader_given(const struct loader *loader, const char *name)
{
    return &loader->given[settings_find(&daemon_settings, name) - daemon_settings.items];
}

static const char *join(struct loader *loader, struct text directory, const char *path)
{
    size_t size = directory.size + strlen(path) + 2;
    char *joined = loader_allocate(loader, size, 1);

    (void)snprintf(joined, size, "%.*s/%s", TEXT_ARGS(directory), path);
    return joined;
}

bool loader_resolve(struct loader *loader, struct source source, const char **path)
{
    const char *slash = source.line > 0 ? strrchr(loader->file, '/') : NULL;
    const char *home = getenv("HOME");
    char working[PATH_MAX];

    if (text_starts_with(text_of(*path), TEXT("~/"))) {
        if (home == NULL)
            return loader_fail(loader, source, "HOME is not set, so write the path without ~");
        *path = join(loader, text_of(home), *path + 2);
    }
    if (**path == '~')
        return loader_fail(loader, source, "only ~/ is expanded: write the whole path");
    if (**path != '/' && slash != NULL)
        *path = join(loader, (struct text){loader->file, (size_t)(slash - loader->file)}, *path);
    if (**path == '/')
        return true;
    if (getcwd(working, sizeof working) == NULL)
        return loader_fail(loader, source, "cannot find the working directory: %s",
                           strerror(errno));
    *path = join(loader, text_of(working), *path);
    return true;
}

bool loader_resolve_socket(struct loader *loader, struct source source, struct address *address)
{
    const char *path = loader_copy(loader, text_of(address->path));

    if (!address->is_unix)
        return true;
    return loader_resolve(loader, source, &path) &&
           (text_copy(address->path, sizeof address->path, text_of(path)) ||
            loader_fail(loader, source, "a socket's full path can be at most %d bytes long",
                        ADDRESS_PATH_MAX));
}
