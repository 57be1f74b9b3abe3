/* admit.h: the one place where a request is decided. It has no I/O and no clock: the gateway,
 * `explain` and `replay` call these steps in order, and fetch what the next one needs.
 *
 *     admit_identify   who asks, and for which handler
 *     admit_plan       given the manual bans: the limits that apply, and their counters
 *     admit_finish     given the store's results: the decision
 *
 * The first decision stands. A caller may stop there, or go on to see the whole trace. */
#ifndef STINTD_ADMIT_ADMIT_H
#define STINTD_ADMIT_ADMIT_H

#include "admit/decision.h"
#include "admit/overrides.h"
#include "admit/policy.h"
#include "admit/question.h"

/* Why a limit is not asked about a request. */
enum exemption { EXEMPT_NOT, EXEMPT_STAFF_PAGE, EXEMPT_ADDRESS, EXEMPT_BY_HAND, EXEMPT_QUOTA_PAGE };

/* Set `query`, and the next three if need be; leave the rest zero. All that is added
 * lives in the arena of the request's variables. */
struct admission {
    struct limit_query *query;         /* empty; admit_plan fills it for the store */
    const bool *skipped;               /* for each limit, whether to leave it out; or NULL */
    const struct key_lookups *lookups; /* answered, if the keys are in Redis; or NULL */
    struct question question;

    struct facts facts;
    const struct handler *handler;   /* NULL if the web server runs the page */
    const struct override *override; /* good only while the list given to admit_plan is */
    enum exemption exemption;        /* from every limit */
    struct claim *claims;            /* of the limits that apply; the enforced ones come first */
    size_t claim_count;
    const struct block
        *block; /* the first that holds, or else the first that would but only watches */
    const struct shield_conf *shield; /* that it must pass, or NULL */
    bool admitted;                    /* no limit refused it, though the quota page still may */
    struct decision decision;
    const char *request_id; /* the gateway sets it when it refuses; else NULL */
};

/* For stintctl: a verdict if the configuration has no handler that forwards, else forwarding. */
struct question admit_usual_question(const struct conf *conf);

/* Each of the three returns whether the request may go on. */
bool admit_identify(struct admission *admission, const struct conf *conf, struct vars *vars,
                    int64_t now_ms);
bool admit_plan(struct admission *admission, const struct overrides *overrides);
bool admit_finish(struct admission *admission);

/* For what only the caller can know, such as that it is overloaded. Returns false. */
bool admit_refuse(struct admission *admission, enum decision_kind kind, int status,
                  const char *cause);
/* No slot of this limit is free: a refusal with Retry-After: 1. `guard` is for `count = status`. */
struct decision admit_cap_refusal(const struct admission *admission, const struct claim *claim,
                                  bool guard);

enum exemption admit_exemption(const struct admission *admission, const struct limit *limit);
bool admit_is_staff_page(const struct admission *admission);
/* After admit_finish: whether this claim's limit only watches, and a rate of its would refuse. */
bool admit_would_refuse(const struct admission *admission, const struct claim *claim,
                        struct decision *refusal);
/* How long this claim's leaky bucket makes the request wait. */
int64_t admit_delay_ms(const struct admission *admission, const struct claim *claim);
/* For each Set-Cookie of the handler's answer, before its status is charged. */
void admit_note_set_cookie(struct admission *admission, struct span field);

#endif
