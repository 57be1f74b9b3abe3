/* spool.h: a queue of bytes that overflows into an unlinked file. All the files of a process
 * share one budget. */
#ifndef STINTD_GATEWAY_SPOOL_H
#define STINTD_GATEWAY_SPOOL_H

#include "base/stream.h"

struct spool_budget {
    int64_t size, used;
};

/* The bytes stand in the order head, file, tail. Set `budget`, leave the rest zero, and add to
 * `tail` directly. */
struct spool {
    struct buffer head, tail;
    int fd; /* open while `written` is not 0 */
    int64_t written, read;
    struct spool_budget *budget;
};

enum spool_result { SPOOL_OK, SPOOL_FULL, SPOOL_ERROR /* see errno */ };

/* Whether what is left may be too little for one more spill. */
bool spool_budget_spent(const struct spool_budget *budget);

/* An empty spool holds no memory and no file. */
void spool_clear(struct spool *spool);
bool spool_empty(const struct spool *spool);
/* If the tail is full, moves it to the file. Whatever the result, no byte is lost. */
enum spool_result spool_spill(struct spool *spool);
/* The buffer with the oldest bytes, for the caller to take from. NULL and errno on failure. */
struct buffer *spool_next(struct spool *spool);

#endif
