/* top_clients.h: the clients with the most requests in the last few minutes, in a table of fixed
 * size. A newcomer replaces the lightest of a few entries only after as many misses as that one has
 * requests. So many light clients cannot push a heavy one out, and a count is never too high. */
#ifndef STINTD_STATS_TOP_CLIENTS_H
#define STINTD_STATS_TOP_CLIENTS_H

#include "admit/facts.h"
#include "base/json.h"

struct top_clients;

/* NULL if memory runs out. To be released with free. */
struct top_clients *top_clients_new(void);
/* The client is its key, if that is in the key file or a rule has asked for it; else its address.
 */
void top_clients_note(struct top_clients *top, struct facts *facts, bool admitted, int64_t now_ms);
/* For a table of refusals alone, which has an entry for each client and rule. */
void top_clients_note_refusal(struct top_clients *top, struct facts *facts, const char *rule,
                              int64_t now_ms);
/* Writes the heaviest few, in order, as items of the array that is open. */
void top_clients_write_json(struct top_clients *top, int64_t now_ms, struct json *json);

#endif
