/* classes.h: sorts requests into classes of pages, and finds those that are flooded.
 *
 * The classes form a tree: host, script, method, parameter names, path segments, parameter values.
 * Names come early because they tell a wiki's history from its pages, whatever the page. A word
 * gets a branch of its own once it recurs; until then it counts as "*". The tree and the work for
 * one request are bounded, whatever URLs come. */
#ifndef STINTD_ADMIT_SHIELD_CLASSES_H
#define STINTD_ADMIT_SHIELD_CLASSES_H

#include "admit/shield/timing.h"
#include "base/siphash.h"
#include "base/text.h"

#define CLASSES_MAX 1024
#define CLASS_WORD_SIZE 40
#define CLASS_NAME_SIZE 256
#define CLASSES_TICK_US (SECOND_US / 4)
/* Each tick takes this part off the recent sums, so they stand for the last four seconds. */
#define CLASSES_DECAY 16
#define CLASSES_RECENT_US (CLASSES_TICK_US * CLASSES_DECAY)

/* Borrowed texts, none of them NULL. */
struct page_address {
    const char *host, *method, *path, *query;
    const char *script; /* if a rewrite led to it; otherwise empty, since the path names it */
};

struct page_class {
    uint64_t id; /* a hash of its words; 0 while the entry is free */
    struct page_class *parent, *children, *sibling;
    struct page_class *next; /* in its bucket, or among the free */
    int child_count;
    char kind, word[CLASS_WORD_SIZE];
    uint8_t variety; /* of a name: about how many values it has had, up to 64 */
    uint64_t values; /* a bit for the hash of each */
    int64_t seen_us;

    struct timing own, below; /* of the requests that end here; of those and all further down */
    int64_t arrivals;         /* recent, in thousandths */
    int64_t served_us;        /* recent */
    int64_t demand, demand_below;
    int64_t share; /* in an overload: the most that it, or one child, may ask for */
    bool flooded;

    /* The rest is the scheduler's. A class with requests is never evicted. */
    int requests, running;
    int quiet_runs;   /* those known to show its time at rest */
    int odd_runs;     /* in a row that were slower than the load explains */
    int steady_runs;  /* evidence that it only waits */
    int64_t slowdown; /* of its latest runs in a crowd */
    int waiting_room; /* if it does: so many may run without a slot */
    uint64_t served, refused;
};

struct classes {
    uint8_t seed[SIPHASH_KEY_SIZE];
    struct page_class items[CLASSES_MAX]; /* the first is the root */
    size_t used, count;                   /* entries ever taken, and in use */
    struct page_class *buckets[2 * CLASSES_MAX], *free;
    uint32_t sightings[32768]; /* of words that have no class: a fingerprint and a count */
};

/* `classes` must be zeroed. */
void classes_init(struct classes *classes, const uint8_t seed[SIPHASH_KEY_SIZE]);
/* Unless it may `learn`, it changes nothing and gives the nearest class that exists. A `repeat`,
 * such as a reload after a refusal, does not make its words recur. */
struct page_class *classes_find(struct classes *classes, const struct page_address *address,
                                bool learn, bool repeat, int64_t now_us);
/* Lets the recent sums decay, works out each demand and evicts idle classes. Returns the total. */
int64_t classes_tick(struct classes *classes, int64_t ticks, int64_t now_us);
/* flooded.c. Marks the classes that ask for more than a fair share of `capacity`, except much
 * cheaper ones that together ask for no more than `for_cheap`. Returns how many. */
int classes_mark_flooded(struct classes *classes, int64_t capacity, int64_t for_cheap);
void classes_clear_flooded(struct classes *classes);

/* Its own mean time at rest or, until it has one, that of the nearest class above. */
int64_t class_cost_us(const struct page_class *cls);
/* With its next request. A flood that is spread thin leaves many classes with no demand so far. */
int64_t class_next_demand(const struct page_class *cls);
/* "flooded", "waits" or "open". */
const char *class_state(const struct page_class *cls);
/* Such as "GET example.org/cgit/r.git/blame/f.c?id=*". Returns `name`. */
char *class_name(const struct page_class *cls, char name[CLASS_NAME_SIZE]);

#endif
