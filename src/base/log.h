/* log.h: one line per event, "event=NAME field=value ...", to stderr, a file or syslog.
 * Control characters never reach the log. A reader that has stalled costs lines, not time. */
#ifndef STINTD_BASE_LOG_H
#define STINTD_BASE_LOG_H

#include <stdbool.h>

#include "base/util.h"

#define LOG_FIELD_SIZE 256
#define LOG_ID_SIZE 17

struct log_subject;

/* Until log_open, lines go to stderr. */
void log_init(const char *program);
/* "stderr", "syslog" or a path. On failure errno is set and the old target stays. */
bool log_open(const char *target);
/* Each line becomes one JSON object with the same fields. A quoted field must be the last. */
void log_use_json(bool on);
/* While on, lines also go to stderr if they do not already. */
void log_copy_to_stderr(bool on);
/* Sends what would go to stderr to `write` instead, until this is called with NULL. */
void log_divert(void (*write)(const char *line, void *context), void *context);
/* Writes the pending sums and closes the target. */
void log_close(void);

void log_info(const char *format, ...) PRINTF_LIKE(1, 2);
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* For what can happen once per request. The first line about a subject is written at once; the
 * repeats within ten seconds become one line that ends in "repeats=N". Only so many subjects are
 * logged in that time, and the rest are counted. A fault is its own subject. */
void log_fault(const char *format, ...) PRINTF_LIKE(1, 2);
/* Counts a refusal. If it is the first about this client, key and rule, which may each be NULL,
 * pass the result to log_refusal at once; else it is NULL. A customer's first is always due. */
struct log_subject *log_refusal_due(const char *client, const char *key, const char *rule,
                                    bool is_customer);
void log_refusal(struct log_subject *subject, const char *format, ...) PRINTF_LIKE(2, 3);
/* Summed by `name`, but every name is logged, since fail2ban acts on these lines. */
void log_ban(const char *name, const char *format, ...) PRINTF_LIKE(2, 3);
/* Writes the sums that are due. Call it about once a second. */
void log_tick(void);

/* Makes foreign text one word of a line: cut to size, with spaces, quotes and all that is not
 * ASCII as \xNN, and "-" for nothing. Returns `field`. */
const char *log_field(const char *text, char field[LOG_FIELD_SIZE]);
/* 16 hex digits that tie an answer to its line, and tell nothing about the traffic. Returns `id`.
 */
const char *log_new_id(char id[LOG_ID_SIZE]);

#endif
