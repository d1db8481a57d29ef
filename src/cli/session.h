/* One command's dealings with the server: the client, and what a failure means for the user. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include <jansson.h>

#include "cli/options.h"

#define GRACE_LINE_SIZE 160

/* Exits if the server's settings are bad. */
struct picket *session_open(const struct options *options);

/* Explains this thread's latest failure, and returns its exit status. */
int session_explain(const struct options *options);

/* Explains `result` unless it is PICKET_OK, closes the client, and returns the exit status. */
int session_close(const struct options *options, struct picket *client, enum picket_result result);

/* The daemon's own words in a refusal for a grace period, which say what to do about it. */
const char *grace_advice(const struct picket_failure *failure);

/* One line about the grace period that `stats` shows. Returns false if there is none. */
bool describe_grace(const json_t *stats, char line[GRACE_LINE_SIZE]);

/* The leader's STATS, even through a standby, whose own know nothing of rates or grace periods. */
enum picket_result session_leader_stats(struct picket *client, json_t **stats);

/* Says on standard error if the leader is in a grace period, where a free lock proves nothing. */
void session_mention_grace(struct picket *client);

/* Takes a report from the library, and frees its text. Exits if it is not a JSON object. */
json_t *session_parse(char *report);

/* This cannot occur inside a JSON string, where its quotes would be escaped. */
#define CURSOR_KEY "\"cursor\":"
#define CURSOR_SIZE 64

/* Copies the cursor of a page that is not parsed yet. Returns false if it was the last page. */
bool next_cursor(const char *page, char cursor[CURSOR_SIZE]);

/* Prints `value` on one line, and frees it. */
void print_json(json_t *value);

/* The same without the newline, and the value stays. */
void print_json_part(const json_t *value);

/* A missing field reads as "", zero or false. */
const char *field_text(const json_t *object, const char *key);
int64_t field_number(const json_t *object, const char *key);
bool field_flag(const json_t *object, const char *key);

#endif
