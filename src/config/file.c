/* Reads the YAML file into the texts given for each setting. */
#include <errno.h>
#include <stdio.h>

#include <yaml.h>

#include "base/memory.h"
#include "config/loader.h"
#include "config/spellings.h"
#include "os/files.h"
#include "protocol/names.h"
#include "protocol/words.h"

#define FILE_SIZE_MAX ((size_t)1 << 20)

/* libyaml takes quadratic time on both of these. */
#define DEPTH_MAX 16
#define ANCHORS_MAX 1000

/* Of one mapping with all that it merges, where aliases could repeat them without end. */
#define KEYS_MAX 256

struct reader {
    struct loader *loader;
    yaml_document_t *document;
    const struct settings *settings;
    struct given *given;
};

static bool read_mapping(const struct reader *reader, const yaml_node_t *node, const char *section);

static struct source at(yaml_mark_t mark)
{
    return (struct source){.line = mark.line + 1};
}

static bool is_quoted(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE &&
           (node->data.scalar.style == YAML_SINGLE_QUOTED_SCALAR_STYLE ||
            node->data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

/* Nobody means the line break that ends a block after `|` or `>`. */
static struct text scalar_text(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return TEXT("");

    struct text text = {(const char *)node->data.scalar.value, node->data.scalar.length};
    return is_quoted(node) ? text : spelling_trim(text);
}

static bool is_blank(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE && scalar_text(node).size == 0;
}

static bool is_null(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (is_blank(node) || word_is(scalar_text(node), "~") ||
            word_is(scalar_text(node), "null"));
}

static bool read_entry(const struct reader *reader, const struct setting *setting,
                       const yaml_node_t *node, struct entry *entry)
{
    struct loader *loader = reader->loader;
    const char *fault = loader_text_fault(setting, scalar_text(node));

    entry->source = at(node->start_mark);
    if (setting->kind == KIND_USERS) {
        struct reader user = {loader, reader->document, &user_settings, NULL};

        if (node->type != YAML_MAPPING_NODE)
            return loader_fail(loader, entry->source, "each user needs a name and a secret_file");
        user.given = loader_allocate(loader, user_settings.count, sizeof *user.given);
        entry->fields = user.given;
        return read_mapping(&user, node, "");
    }
    if (node->type == YAML_MAPPING_NODE)
        return loader_fail(loader, entry->source,
                           "%s takes a value, not keys: check the indentation, and put quotes "
                           "around a value that ends in a colon",
                           setting->name);
    if (node->type == YAML_SEQUENCE_NODE)
        return loader_fail(loader, entry->source, "%s takes a single value here, not a list",
                           setting->name);
    if (is_blank(node) || is_null(node))
        return loader_fail(loader, entry->source, "%s has no value: give it one, or remove it",
                           setting->name);
    if (fault != NULL)
        return loader_fail(loader, entry->source, "%s %s", setting->name, fault);
    entry->text = loader_copy(loader, scalar_text(node));
    return true;
}

static bool read_list(const struct reader *reader, const struct setting *setting,
                      const yaml_node_t *node, struct given *given)
{
    const yaml_node_item_t *items = node->data.sequence.items.start;

    given->count = (size_t)(node->data.sequence.items.top - items);
    if (given->count == 0 && setting->never_empty)
        return loader_fail(reader->loader, given->source,
                           "%s is an empty list: give it a value, or remove it", setting->name);
    if (given->count > setting->list_max)
        return loader_fail(reader->loader, given->source, "%s can have at most %zu items",
                           setting->name, setting->list_max);
    given->entries = loader_allocate(reader->loader, given->count, sizeof *given->entries);
    for (size_t i = 0; i < given->count; i++) {
        const yaml_node_t *item = yaml_document_get_node(reader->document, items[i]);

        if (!read_entry(reader, setting, item, &given->entries[i]))
            return false;
        given->entries[i].quoted_item = is_quoted(item);
    }
    return true;
}

static bool read_setting(const struct reader *reader, const struct setting *setting,
                         struct source source, const yaml_node_t *node)
{
    struct given *given = &reader->given[setting - reader->settings->items];

    if (given->source.line > 0)
        return loader_fail(reader->loader, source, "%s is repeated: it was set on line %zu",
                           setting->name, given->source.line);
    given->source = source;
    /* A spelled-out null asks for the default. A blank is more likely a template's hole. */
    if (is_null(node) && !setting->never_empty && (!is_blank(node) || setting->kind == KIND_USERS))
        return true;
    if (node->type == YAML_SEQUENCE_NODE && setting->list_max > 0)
        return read_list(reader, setting, node, given);
    if (setting->kind == KIND_USERS)
        return loader_fail(reader->loader, source,
                           "users must be a list: start each user with \"- name:\"");
    given->count = 1;
    given->entries = loader_allocate(reader->loader, 1, sizeof *given->entries);
    return read_entry(reader, setting, node, given->entries);
}

static bool refuse_key(const struct reader *reader, struct source source, const char *name)
{
    /* With the blank missing after a colon, the value is part of the key, and may be a secret. */
    size_t size = strcspn(name, ":=@ ");

    if (name[size] != '\0')
        return loader_fail(reader->loader, source,
                           "unknown key \"%.*s...\": write \"key: value\", with a blank after the "
                           "colon",
                           (int)size + 1, name);
    return loader_fail(reader->loader, source, "unknown key \"%s\": did you mean \"%.*s\"?", name,
                       TEXT_ARGS(settings_nearest(reader->settings, name)));
}

/* A mapping's own pairs, and then those that it takes from others with `<<`. */
struct pairs {
    const yaml_node_pair_t *items[KEYS_MAX];
    size_t count;
    size_t visited;
};

static const yaml_node_t *key_of(const struct reader *reader, const yaml_node_pair_t *pair)
{
    return yaml_document_get_node(reader->document, pair->key);
}

/* Returns the same key among the first `count` pairs, or NULL. */
static const yaml_node_t *earlier_key(const struct reader *reader, const struct pairs *pairs,
                                      size_t count, const yaml_node_t *key)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(scalar_text(key_of(reader, pairs->items[i])), scalar_text(key)))
            return key_of(reader, pairs->items[i]);
    return NULL;
}

static bool is_merge_key(const yaml_node_t *key)
{
    return text_equal(scalar_text(key), TEXT("<<"));
}

static bool visit(const struct reader *reader, struct pairs *pairs, const yaml_node_t *node)
{
    return pairs->visited++ < KEYS_MAX ||
           loader_fail(reader->loader, at(node->start_mark),
                       "a mapping can have at most %d keys, with those that it merges", KEYS_MAX);
}

static bool gather(const struct reader *reader, const yaml_node_t *mapping, struct pairs *pairs);

static bool merge(const struct reader *reader, const yaml_node_t *node, struct pairs *pairs)
{
    if (!visit(reader, pairs, node))
        return false;
    if (node->type == YAML_MAPPING_NODE)
        return gather(reader, node, pairs);
    if (node->type != YAML_SEQUENCE_NODE)
        return loader_fail(reader->loader, at(node->start_mark),
                           "<< takes keys to merge, as in <<: *name, or a list of such");
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top; item++)
        if (!merge(reader, yaml_document_get_node(reader->document, *item), pairs))
            return false;
    return true;
}

/* As YAML has it, a mapping's own key beats a merged one, and an earlier merge a later one. */
static bool gather(const struct reader *reader, const yaml_node_t *mapping, struct pairs *pairs)
{
    const yaml_node_pair_t *first = mapping->data.mapping.pairs.start;
    const yaml_node_pair_t *end = mapping->data.mapping.pairs.top;
    size_t stronger = pairs->count;

    for (const yaml_node_pair_t *pair = first; pair < end; pair++) {
        const yaml_node_t *key = key_of(reader, pair);

        if (!visit(reader, pairs, key))
            return false;
        if (!is_merge_key(key) && earlier_key(reader, pairs, stronger, key) == NULL)
            pairs->items[pairs->count++] = pair;
    }
    for (const yaml_node_pair_t *pair = first; pair < end; pair++)
        if (is_merge_key(key_of(reader, pair)) &&
            !merge(reader, yaml_document_get_node(reader->document, pair->value), pairs))
            return false;
    return true;
}

static bool read_pair(const struct reader *reader, const struct pairs *pairs, size_t index,
                      const char *section)
{
    const yaml_node_t *key = key_of(reader, pairs->items[index]);
    const yaml_node_t *value = yaml_document_get_node(reader->document, pairs->items[index]->value);
    const yaml_node_t *earlier = earlier_key(reader, pairs, index, key);
    struct source source = at(key->start_mark);
    const struct setting *setting;
    char name[SETTING_NAME_MAX];

    if (scalar_text(key).size == 0 || label_fault(scalar_text(key)) != NULL)
        return loader_fail(reader->loader, source, "a key must be a plain word");
    (void)snprintf(name, sizeof name, "%s%s%.*s", section, section[0] != '\0' ? "." : "",
                   TEXT_ARGS(scalar_text(key)));
    /* As in Compose's files, such a key is only a place for anchors. */
    if (reader->settings == &daemon_settings && text_starts_with(text_of(name), TEXT("x-")))
        return true;
    setting = settings_find(reader->settings, name);
    if (setting != NULL)
        return read_setting(reader, setting, source, value);
    if (!settings_have_section(reader->settings, name))
        return refuse_key(reader, source, name);
    if (earlier != NULL)
        return loader_fail(reader->loader, source, "%s is repeated: join it to the one on line %zu",
                           name, at(earlier->start_mark).line);
    if (value->type != YAML_MAPPING_NODE && !is_null(value))
        return loader_fail(reader->loader, source,
                           "%s is a section: put \"key: value\" lines under it, indented", name);
    return is_null(value) || read_mapping(reader, value, name);
}

static bool read_mapping(const struct reader *reader, const yaml_node_t *node, const char *section)
{
    struct pairs pairs = {0};

    if (!gather(reader, node, &pairs))
        return false;
    for (size_t i = 0; i < pairs.count; i++)
        if (!read_pair(reader, &pairs, i, section))
            return false;
    return true;
}

/* A tag such as !env or !!binary promises something that would not happen. */
static bool refuse_tags(struct loader *loader, const yaml_document_t *document)
{
    for (const yaml_node_t *node = document->nodes.start; node < document->nodes.top; node++)
        if (!text_starts_with(text_of((const char *)node->tag), TEXT("tag:yaml.org,2002:")) ||
            strcmp((const char *)node->tag, "tag:yaml.org,2002:binary") == 0)
            return loader_fail(loader, at(node->start_mark),
                               "tags are not supported: quote a value that starts with \"!\"");
    return true;
}

static bool read_document(struct loader *loader, yaml_document_t *document, bool *had_settings)
{
    const struct reader reader = {loader, document, &daemon_settings, loader->given};
    const yaml_node_t *root = yaml_document_get_root_node(document);

    if (root == NULL || is_null(root))
        return true;
    if (*had_settings)
        return loader_fail(loader, at(document->start_mark),
                           "a second YAML document starts here: keep all settings in one");
    if (root->type != YAML_MAPPING_NODE)
        return loader_fail(loader, at(root->start_mark),
                           "expected lines of \"key: value\", with a blank after the colon");
    *had_settings = true;
    return refuse_tags(loader, document) && read_mapping(&reader, root, "");
}

static struct source at_offset(struct text content, size_t offset)
{
    struct source source = {.line = 1};

    for (size_t i = 0; i < offset && i < content.size; i++)
        source.line += content.data[i] == '\n';
    return source;
}

static bool refuse_syntax(struct loader *loader, const yaml_parser_t *parser, struct text content)
{
    const char *false_blank = memmem(content.data, content.size, ":\xc2\xa0", 3);
    struct source source = at(parser->problem_mark);
    size_t started = at(parser->context_mark).line;

    if (parser->error == YAML_MEMORY_ERROR)
        out_of_memory();
    if (parser->error == YAML_READER_ERROR)
        return loader_fail(loader, at_offset(content, parser->problem_offset),
                           "%s: save the file as UTF-8 text", parser->problem);
    /* It comes from pasting a web page, cannot be seen, and trips the parser only further on. */
    if (false_blank != NULL)
        return loader_fail(loader, at_offset(content, (size_t)(false_blank - content.data)),
                           "a no-break space follows the colon: type an ordinary one");
    if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t')
        return loader_fail(loader, source, "YAML allows no tab here: indent with spaces");
    if (parser->context != NULL && started != source.line)
        return loader_fail(loader, source, "not valid YAML: %s, %s that starts on line %zu",
                           parser->problem, parser->context, started);
    return loader_fail(
        loader, source,
        "not valid YAML: %s; check the indentation and the blank after each colon, here "
        "and just above, and quote a value that starts with a bracket or a colon",
        parser->problem);
}

static bool check_syntax(struct loader *loader, yaml_parser_t *parser, struct text content)
{
    int depth = 0;
    int anchors = 0;
    yaml_event_type_t type;

    do {
        yaml_event_t event;
        struct source source;

        if (yaml_parser_parse(parser, &event) == 0)
            return refuse_syntax(loader, parser, content);
        type = event.type;
        source = at(event.start_mark);
        depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
        anchors +=
            (type == YAML_SCALAR_EVENT && event.data.scalar.anchor != NULL) ||
            (type == YAML_SEQUENCE_START_EVENT && event.data.sequence_start.anchor != NULL) ||
            (type == YAML_MAPPING_START_EVENT && event.data.mapping_start.anchor != NULL);
        yaml_event_delete(&event);
        if (depth > DEPTH_MAX)
            return loader_fail(loader, source, "this is nested deeper than any setting");
        if (anchors > ANCHORS_MAX)
            return loader_fail(loader, source, "a file can have at most %d anchors", ANCHORS_MAX);
    } while (type != YAML_STREAM_END_EVENT);
    return true;
}

static bool read_documents(struct loader *loader, yaml_parser_t *parser, struct text content)
{
    bool had_settings = false;
    bool ended = false;
    bool good = true;

    while (good && !ended) {
        yaml_document_t document;

        if (yaml_parser_load(parser, &document) == 0)
            return refuse_syntax(loader, parser, content);
        ended = yaml_document_get_root_node(&document) == NULL;
        good = read_document(loader, &document, &had_settings);
        yaml_document_delete(&document);
    }
    return good;
}

static bool run_pass(struct loader *loader, struct text content,
                     bool (*pass)(struct loader *, yaml_parser_t *, struct text))
{
    yaml_parser_t parser;
    bool good;

    if (yaml_parser_initialize(&parser) == 0)
        out_of_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)content.data, content.size);
    good = pass(loader, &parser, content);
    yaml_parser_delete(&parser);
    return good;
}

bool config_read_file(struct loader *loader)
{
    struct buffer content = {0};
    bool good = file_read(loader->file, FILE_SIZE_MAX, &content);

    if (good)
        good = run_pass(loader, buffer_text(&content), check_syntax) &&
               run_pass(loader, buffer_text(&content), read_documents);
    else
        (void)loader_fail(loader, (struct source){0}, "cannot read %s: %s",
                          shown_safely(loader->file),
                          errno == EFBIG ? "it is larger than 1 MiB" : strerror(errno));
    buffer_free(&content);
    return good;
}
