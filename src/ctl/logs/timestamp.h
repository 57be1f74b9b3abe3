/* timestamp.h: dates as logs write them. One without a zone is taken for UTC. */
#ifndef STINTD_CTL_LOGS_TIMESTAMP_H
#define STINTD_CTL_LOGS_TIMESTAMP_H

#include "base/text.h"

/* The conversions of strftime that timestamp_take knows, and `f` for the digits of a fraction. */
#define TIMESTAMP_CONVERSIONS "YymbBhdeHkIlpMSfzZsaA"

/* A date that is read part by part. Start with zeros. */
struct timestamp {
    int year, month, day, hour, minute, second, ms, zone_minutes;
    char half_day; /* 'a', 'p' or 0 */
    bool has_epoch;
    int64_t epoch_ms;
};

/* Takes one part off `rest`. */
bool timestamp_take(struct timestamp *stamp, char conversion, struct span *rest);
/* Milliseconds since 1970. False if the parts make no date. */
bool timestamp_ms(const struct timestamp *stamp, int64_t *ms);
/* A whole date, also in brackets: 10/Oct/2025:13:55:36 +0200, ISO 8601, or a count of seconds,
 * milliseconds, microseconds or nanoseconds since 1970. */
bool timestamp_read(struct span text, int64_t *ms);

#endif
