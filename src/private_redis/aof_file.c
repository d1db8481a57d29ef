#include "private_redis/aof_file.h"

#include "base/text.h"

/* A kill, a power cut or a full disk ends a write at a multiple of this. */
#define SECTOR_SIZE 512

#define PIECE_SIZE 4096
#define COUNT_MAX (UINT64_C(1) << 40)

enum reading {
    READ_WHOLE,
    READ_CUT_SHORT, /* sound as far as the file goes */
    READ_DAMAGED,
};

struct reader {
    FILE *file;
    uint64_t offset;
    char piece[PIECE_SIZE];
};

static int next_byte(struct reader *reader)
{
    int byte = getc_unlocked(reader->file);

    reader->offset += byte != EOF;
    return byte;
}

static struct text next_piece(struct reader *reader, uint64_t wanted)
{
    size_t size = fread(reader->piece, 1, wanted < PIECE_SIZE ? wanted : PIECE_SIZE, reader->file);

    reader->offset += size;
    return (struct text){reader->piece, size};
}

static enum reading match(int byte, char wanted)
{
    if (byte == EOF)
        return READ_CUT_SHORT;
    return byte == wanted ? READ_WHOLE : READ_DAMAGED;
}

static enum reading take_line_end(struct reader *reader, int first)
{
    return first == '\r' ? match(next_byte(reader), '\n') : match(first, '\r');
}

/* Takes a line such as "*3" or "$12". */
static enum reading take_count(struct reader *reader, char kind, uint64_t *count)
{
    int byte = next_byte(reader);

    if (byte != kind)
        return match(byte, kind);
    byte = next_byte(reader);
    if (byte == '\r')
        return READ_DAMAGED;
    for (*count = 0; byte >= '0' && byte <= '9' && *count < COUNT_MAX; byte = next_byte(reader))
        *count = 10 * *count + (uint64_t)(byte - '0');
    return take_line_end(reader, byte);
}

/* `word` is empty unless it fits one piece, and lasts until the next. */
static enum reading take_word(struct reader *reader, struct text *word)
{
    uint64_t size = 0;
    enum reading reading = take_count(reader, '$', &size);
    bool is_text = true;

    if (reading != READ_WHOLE)
        return reading;
    *word = TEXT("");
    for (uint64_t left = size; left > 0;) {
        struct text piece = next_piece(reader, left);

        if (piece.size == 0)
            return is_text ? READ_CUT_SHORT : READ_DAMAGED;

        /* No stored text has these bytes, so they show later commands, or blocks that were lost. */
        is_text = is_text && memchr(piece.data, '\r', piece.size) == NULL &&
                  memchr(piece.data, '\0', piece.size) == NULL;
        left -= piece.size;
        if (piece.size == size)
            *word = piece;
    }
    return take_line_end(reader, next_byte(reader));
}

static enum reading take_command(struct reader *reader, bool *in_transaction)
{
    uint64_t count = 0;
    enum reading reading = take_count(reader, '*', &count);

    if (reading == READ_WHOLE && count == 0)
        return READ_DAMAGED;
    for (uint64_t i = 0; reading == READ_WHOLE && i < count; i++) {
        struct text word;

        reading = take_word(reader, &word);
        if (reading == READ_WHOLE && i == 0)
            *in_transaction =
                *in_transaction ? !text_equal(word, TEXT("EXEC")) : text_equal(word, TEXT("MULTI"));
    }
    return reading;
}

static bool seek(struct reader *reader, uint64_t offset)
{
    reader->offset = offset;
    return fseeko(reader->file, (off_t)offset, SEEK_SET) == 0;
}

/* So a file system shows a write whose size it had recorded, but not its bytes. */
static bool is_zeros_from(struct reader *reader, uint64_t offset)
{
    int byte = '\0';

    if (!seek(reader, offset))
        return false;
    while (byte == '\0')
        byte = next_byte(reader);
    return byte == EOF && !ferror(reader->file);
}

enum aof_state aof_file_measure(FILE *file, uint64_t *sound)
{
    struct reader reader = {.file = file};
    struct text start = next_piece(&reader, strlen("VALKEY"));
    bool in_transaction = false;
    enum reading reading;

    *sound = 0;
    if (text_starts_with(start, TEXT("REDIS")) || text_equal(start, TEXT("VALKEY")))
        return AOF_BINARY;
    if (!seek(&reader, 0))
        return AOF_DAMAGED;
    while ((reading = take_command(&reader, &in_transaction)) == READ_WHOLE)
        if (!in_transaction)
            *sound = reader.offset;
    if (ferror(file))
        return AOF_DAMAGED;
    if (reading == READ_DAMAGED)
        return is_zeros_from(&reader, *sound) ? AOF_UNFINISHED : AOF_DAMAGED;
    if (reader.offset == *sound)
        return AOF_WHOLE;
    return reader.offset % SECTOR_SIZE == 0 ? AOF_UNFINISHED : AOF_DAMAGED;
}
