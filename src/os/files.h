#ifndef OS_FILES_H
#define OS_FILES_H

#include "base/buffer.h"

#define SECRET_MAX 4096

/* Appends the whole file. Returns false with errno set, to EFBIG if it is longer than `limit`. */
bool file_read(const char *path, size_t limit, struct buffer *content);

/*
 * Reads a file that holds one line of text; its line ending is not part of the secret. Returns a
 * string for secret_free(), or NULL and a static message, which does not name the file.
 */
char *secret_read(const char *path, const char **error);

/* Wipes and frees a string. Accepts NULL. */
void secret_free(char *secret);

/* Like mkdir -p, with mode 0700, and synced to disk. Returns false with errno set. */
bool directory_make(const char *path);

#endif
