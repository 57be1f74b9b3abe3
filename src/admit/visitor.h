/* visitor.h: the signed cookie that makes a visitor known. It is bound to the client's address (an
 * IPv6 /64), is good for a day, and needs no state, so gateways that share the secret accept each
 * other's. Its value is "EXPIRY.SIGNATURE"; browsers hold these, so that form must stay readable.
 */
#ifndef STINTD_ADMIT_VISITOR_H
#define STINTD_ADMIT_VISITOR_H

#include "admit/facts.h"

#define VISITOR_COOKIE "stintd_visitor"
#define VISITOR_LIFE_S 86400
#define VISITOR_VALUE_SIZE 64

/* False if there is no secret, or no address to bind it to. */
bool visitor_cookie(const struct facts *facts, char value[VISITOR_VALUE_SIZE]);
bool visitor_known(struct facts *facts);

#endif
