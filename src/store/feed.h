/* feed.h: keeps a list of overrides in step with Redis. It reads only when somebody waits for the
 * list, and at most once a second. While Redis cannot be read, the list stays as it was. */
#ifndef STINTD_STORE_FEED_H
#define STINTD_STORE_FEED_H

#include "admit/overrides.h"
#include "store/health.h"

/* One reading of the list and of Redis's clock. */
struct fetch {
    struct errand clock, members;
    char key[96];
    int errands_out;
    struct overrides list;      /* the caller's to free or keep, once `done` has run */
    struct redis_result result; /* the worse of the two */
    void (*done)(struct fetch *fetch);
};

/* Set `done` first. It runs once, later, within the timeout. False if memory runs out. */
bool fetch_start(struct fetch *fetch, struct redis *redis, const char *prefix);

/* A zeroed struct has not waited yet. */
struct feed_wait {
    struct list in_feed;
    struct task *owner;
    bool over;
};

struct feed {
    struct fetch fetch;
    struct health *health;
    struct overrides *list;
    struct list waiters;
    int64_t fresh_until_ms;
    bool complained;
};

/* `health` and `list` are borrowed. */
void feed_init(struct feed *feed, struct health *health, struct overrides *list);
/* After redis_free. Forgets the waiters. */
void feed_free(struct feed *feed);
/* True if the list is as fresh as it can be. Otherwise `owner` is woken within Redis's timeout,
 * when the wait is `over`. It must stay until then. */
bool feed_await(struct feed *feed, struct feed_wait *wait, struct task *owner);

#endif
