/* match.h: decides whether a section's conditions hold for a request.
 *
 * A client chooses how to spell a request, so doubt always goes against it: a condition that
 * brings a limit is read widely, and one that lifts a limit narrowly. */
#ifndef STINTD_ADMIT_MATCH_H
#define STINTD_ADMIT_MATCH_H

#include "admit/facts.h"

enum stance {
    MATCH_WIDELY,   /* either path; any duplicate of a parameter, in any spelling */
    MATCH_NARROWLY, /* the requested path, plainly sent; every duplicate, exactly */
    MATCH_SERVED,   /* as widely, but on the served path alone: for choosing a handler */
    STANCES
};

bool conditions_hold(struct facts *facts, const struct conditions *conditions, enum stance stance);
bool match_holds(struct facts *facts, const struct match *match, enum stance stance);

/* The longest body that a condition can read. */
#define MATCH_BODY_MAX 4096

/* Whether the request has a body that a condition may ask about. If so, the caller should fetch it
 * before limits are matched. One that is not given is in doubt. */
bool match_wants_body(const struct facts *facts);
void match_give_body(struct facts *facts, struct span body);

#endif
