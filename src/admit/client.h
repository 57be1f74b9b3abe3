/* client.h: names the client that a limit counts, such as "ip=192.0.2.7" or "key=acme,host=...".
 * What a client chose appears only as a digest, so the name is safe in Redis keys and logs. */
#ifndef STINTD_ADMIT_CLIENT_H
#define STINTD_ADMIT_CLIENT_H

#include "admit/params.h"

#define CLIENT_NAMES_MAX READINGS

/* NULL if memory runs out. */
const char *client_name(struct facts *facts, const struct sources *per);
/* That name first, and then any others: parsers differ on who ?user=a&user=b is, and a limit must
 * count each, or else the spelling would buy a new quota. Returns how many; 0 without memory. */
size_t client_names(struct facts *facts, const struct sources *per,
                    const char *names[CLIENT_NAMES_MAX]);

#endif
