/* units.h: numbers, sizes and durations as people write them. Units ignore letter case.
 * Each parser takes the whole text, and returns false for anything else or for too much. */
#ifndef STINTD_BASE_UNITS_H
#define STINTD_BASE_UNITS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

#define UNITS_TEXT_SIZE 32

/* Decimal digits only, so 010 is ten. */
bool units_number(struct span text, int64_t *number);
/* "4096", "64k", "1.5 GB", "16MiB"; a kilobyte is 1024 bytes. */
bool units_size(const char *text, int64_t *bytes);
/* "100ms", "1.5s", "15 minutes". The unit is required. */
bool units_duration(const char *text, int64_t *ms);
/* "2026-01-31", "2026-01-31 23:59" or "2026-01-31T23:59:59Z", in UTC, as milliseconds since 1970.
 */
bool units_date(const char *text, int64_t *ms);
/* The length of "s", "min", "hours" and so on; 0 for another word. */
int64_t units_time_word(struct span word);
/* Writes the digits and a NUL, several times as fast as printf. Returns where the NUL is. */
char *units_put_number(char *to, int64_t number);
/* In the largest unit that fits exactly: "15min". Returns `text`. */
char *units_format_duration(int64_t ms, char text[UNITS_TEXT_SIZE]);
/* Rounded up to two units: "1h 5min". Returns `text`. */
char *units_format_roughly(int64_t ms, char text[UNITS_TEXT_SIZE]);
/* Milliseconds since 1970, as "2026-01-31 23:59:59 UTC". Returns `text`. */
char *units_format_time(int64_t ms, char text[UNITS_TEXT_SIZE]);

#endif
