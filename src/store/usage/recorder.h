/* recorder.h: sums usage in memory, and adds it to the store once a second, beside the requests.
 * What the store does not take waits in a journal, which outlasts the process. */
#ifndef STINTD_STORE_USAGE_RECORDER_H
#define STINTD_STORE_USAGE_RECORDER_H

#include "store/store.h"
#include "store/usage/usage.h"

struct recorder;

/* `*conf` is the running configuration, which may change. NULL if memory runs out. */
struct recorder *recorder_new(struct event_base *loop, struct store *store,
                              struct conf *const *conf);
void recorder_note(struct recorder *recorder, const struct usage_row *row);
/* Before the process ends: sends what is left now. Call it, and run the loop, until it returns
 * true, or until time is up. */
bool recorder_settle(struct recorder *recorder);
/* How many rows the store does not have yet. Takes NULL too. */
int64_t recorder_unsent(const struct recorder *recorder);
/* After store_free. Leaves what is unsent in the journal. Takes NULL too. */
void recorder_free(struct recorder *recorder);

#endif
