/* A list can be written as one text, with commas or line breaks between its items. */
#include "config/loader.h"

#include "config/spellings.h"

/* A password can hold a comma, so only one that is followed by a scheme ends a URL. */
static bool url_follows(const char *text)
{
    const char *scheme = text + strspn(text, " \n");
    size_t size = strcspn(scheme, ":,/@");

    return *scheme == '\0' || text_starts_with(text_of(scheme + size), TEXT("://"));
}

static bool ends_item(const struct setting *setting, const struct entry *entry, const char *at)
{
    if (*at != ',')
        return *at == '\0' || *at == '\n';
    if (setting->kind == KIND_URLS)
        return url_follows(at + 1);

    /* A lock's name can hold one too, and a wrong guess would let its user take more names. */
    return setting->kind != KIND_PREFIXES || entry->source.variable != NULL;
}

/* Stops at one item more than the list can have, which is refused later. */
static void add_items(struct loader *loader, const struct setting *setting,
                      const struct entry *entry, struct given *list)
{
    for (const char *start = entry->text; *start != '\0' && list->count <= setting->list_max;) {
        const char *end = start;

        while (!ends_item(setting, entry, end))
            end++;

        struct text item = {start, (size_t)(end - start)};
        if (setting->kind != KIND_PREFIXES || item.size < strlen(entry->text))
            item = spelling_trim(item);
        if (item.size > 0) {
            list->entries[list->count] = *entry;
            list->entries[list->count++].text = loader_copy(loader, item);
        }
        start = end + (*end != '\0');
    }
}

bool config_split(struct loader *loader, const struct setting *setting, struct given *given)
{
    if (setting->list_max == 0 || given->count == 0 || given->entries->text == NULL)
        return true;

    struct given list = {given->source,
                         loader_allocate(loader, setting->list_max + 1, sizeof *list.entries), 0};

    for (size_t i = 0; i < given->count; i++)
        add_items(loader, setting, &given->entries[i], &list);
    *given = list;
    return list.count > 0 ||
           loader_fail(loader, list.source, "%s has no value: give it one, or remove it",
                       setting->name);
}
