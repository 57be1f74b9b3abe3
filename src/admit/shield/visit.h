/* visit.h: what the shield reads from a request, and what its answer offers. No I/O. */
#ifndef STINTD_ADMIT_SHIELD_VISIT_H
#define STINTD_ADMIT_SHIELD_VISIT_H

#include "admit/admit.h"
#include "admit/shield/cookie.h"
#include "admit/shield/shield.h"

#define VISIT_LOGINS_MAX 2

/* New cookies are signed with the first. The second is the one that it has replaced. */
struct shield_keys {
    struct shield_key current, previous;
    bool has_previous;
};

/* A refusal offers the next rank, so that nobody climbs further than the flood forces. */
enum offer {
    OFFER_NOTHING,     /* it is not shown as a page */
    OFFER_RELOAD,      /* the page reloads by itself */
    OFFER_COOKIE_HINT, /* likewise, but the browser seems to have dropped the cookie */
    OFFER_BUTTON,
    OFFER_SEND_AGAIN /* a form, which only the visitor can send again */
};

/* Part of the decision. */
struct shield_answer {
    enum offer offer;
    char cookie[SHIELD_COOKIE_SIZE]; /* to set; or empty */
    char token[SHIELD_TOKEN_SIZE];   /* for the button */
};

struct visit {
    struct page_address address;
    bool has_cookie;
    struct shield_cookie cookie;
    uint64_t member; /* stands for its REMOTE_USER or a login that was seen; or 0 */
    struct shield_answer answer;
};

/* The first [shield] whose conditions hold, or NULL. */
const struct shield_conf *visit_shield(struct facts *facts);
void visit_read(struct visit *visit, struct facts *facts, const struct shield_keys *keys);
/* The ids of the login cookies that the request brings, seen before or not. Returns how many. */
size_t visit_logins(const struct visit *visit, struct admission *admission,
                    const struct shield_key *key, uint64_t ids[VISIT_LOGINS_MAX]);
/* The id of the login that this Set-Cookie field of the answer begins, or 0. */
uint64_t visit_new_login(const struct visit *visit, struct admission *admission,
                         const struct shield_key *key, struct span field);
enum rank visit_rank(const struct visit *visit);
/* All that the scheduler is to be told but the class. `now_us` is its time. */
struct ticket visit_ticket(const struct visit *visit, const struct admission *admission,
                           int64_t now_us);

/* Whether it is the button's empty POST, from a front that can show the button. */
bool visit_is_button(const struct admission *admission);
/* For such a request: makes its decision a redirect to the page. */
void visit_confirm(struct visit *visit, struct admission *admission, const struct shield_key *key);
/* Makes the decision a refusal. A visitor without a cookie gets one with the id `fresh`. */
void visit_refuse(struct visit *visit, struct admission *admission, const struct ticket *ticket,
                  const struct shield_key *key, uint64_t fresh);

#endif
