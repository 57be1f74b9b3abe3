/* flood_model.h: a seeded model of a site, its visitors and a flood, around the real shield.
 * A web server has a fixed number of workers, and running pages share the cores equally. */
#ifndef STINTD_TESTS_FLOOD_MODEL_H
#define STINTD_TESTS_FLOOD_MODEL_H

#include <stdbool.h>
#include <stdint.h>

enum crawlers {
    NO_COOKIES,
    RELOAD,      /* keep the cookie, and reload 15 times */
    PRESS,       /* press the button too, and leave after five tries */
    SHARE,       /* all bring one old, confirmed cookie */
    HOARD,       /* bring 10,000 old, unconfirmed ones */
    INVENT,      /* add made-up parameters and paths */
    INVENT_FEW,  /* likewise, from 200 words that recur */
    CHEAP_PAGES, /* ask for those */
    SLEEPERS     /* no flood: `times` clients in a loop, on a page that only waits */
};

struct flood {
    double times;    /* of the capacity */
    double ordinary; /* further costly pages, as a part of the capacity */
    double sleep_s;  /* for SLEEPERS */
    int refusal_us;  /* the CPU time that the web server spends on each */
    enum crawlers crawlers;
    int starts_s;      /* 0: the shield starts in the middle of it */
    int ends_s;        /* 0: it goes on */
    int cores;         /* of the site; 0 for two */
    int gateway_cores; /* 0 for as many */
    int workers;       /* of the web server; 0 for 64 */
    int running;       /* the setting */
    bool sleep_varies; /* as much as a page's cost does */
    bool watch;
    bool wiki; /* one script, whose parameters tell its pages apart */
};

enum who {
    CHEAP,
    RETURNING,
    NEW,
    CLONE,
    FEED,
    MEMBER,
    AJAX,
    WELCOME,
    ORDINARY,
    CRAWLER,
    WHO_COUNT
};

/* Of the visits that began at least ten seconds into the flood. */
struct visits {
    int count, refused, in_time; /* refused at least once; served within ten seconds */
    int64_t p95_ms;
};

struct outcome {
    struct visits of[WHO_COUNT];
    int refusals, overloads; /* in the whole run */
    int64_t slots, would_refuse;
    bool overloaded; /* at its end */
};

struct outcome flood_run(const struct flood *flood, uint64_t seed);

#endif
