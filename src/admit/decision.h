/* decision.h: what becomes of a request. Logs, statistics, pages and stintctl all read this. */
#ifndef STINTD_ADMIT_DECISION_H
#define STINTD_ADMIT_DECISION_H

#include "admit/limit_query.h"

enum decision_kind {
    DECISION_PASS,       /* nothing has stopped it so far */
    DECISION_RATE,       /* a rate is used up */
    DECISION_BAN,        /* a limit has banned the client */
    DECISION_MANUAL_BAN, /* the administrator has */
    DECISION_CAP,        /* no slot is free */
    DECISION_SHIELD,     /* the site is overloaded, and others rank higher */
    DECISION_CONFIRM,    /* the shield's button, which leads back to the page */
    DECISION_DENIED,     /* the address is in `deny` */
    DECISION_BLOCKED,    /* a [block] holds */
    DECISION_FORBIDDEN,  /* a page for staff, asked for by someone else */
    DECISION_BAD_REQUEST,
    DECISION_NO_HANDLER,
    DECISION_OVERLOADED, /* the gateway has no room for it */
    DECISION_ERROR,      /* any other status of our own; whoever found the cause logs it */
    DECISION_PREFLIGHT,  /* a CORS preflight that the gateway grants itself */
    DECISION_STAFF_PAGE  /* `metrics` or `status`, which no limit holds back */
};

struct decision {
    enum decision_kind kind;
    int status; /* of the gateway's own answer, or 0 */
    const char
        *cause; /* our words or the administrator's; NULL for the usual ones of that status */

    bool handler_was_called; /* before an error, so the request may have taken effect */

    const char *rule; /* the name of the limit or block, or NULL */

    /* A refusal that ends by itself has these too. */
    const char *rate;
    int64_t now_ms, wait_ms;
    const struct limit *limit;     /* NULL for a manual ban */
    const struct counter *counter; /* NULL for that, and for a cap */

    const struct shield_answer *shield; /* for the shield's two kinds; else NULL */
};

/* Whether it is a refusal that the client can wait out. */
static inline bool decision_has_wait(const struct decision *decision)
{
    return decision->wait_ms > 0;
}

static inline int64_t decision_retry_after_s(const struct decision *decision)
{
    if (decision_has_wait(decision))
        return divide_up(decision->wait_ms, SECOND_MS);
    return decision->status == 503 && decision->kind != DECISION_BLOCKED;
}

#endif
