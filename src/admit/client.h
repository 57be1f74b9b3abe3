/* client.h: names the client that a limit counts, such as "ip=192.0.2.7" or "key=acme,host=...".
 * What a client chose appears only as a digest, so the name is safe in Redis keys and logs. */
#ifndef STINTD_ADMIT_CLIENT_H
#define STINTD_ADMIT_CLIENT_H

#include "admit/facts.h"

/* NULL if memory runs out. */
const char *client_name(struct facts *facts, const struct sources *per);

#endif
