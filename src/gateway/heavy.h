/* heavy.h: the clients with the most requests in the last few minutes, in a table of fixed size.
 * A newcomer wears down the lightest of a few rivals before it takes that place. So a crowd of
 * light clients cannot push a heavy one out, and a count may be too low but never too high. */
#ifndef STINTD_GATEWAY_HEAVY_H
#define STINTD_GATEWAY_HEAVY_H

#include "admit/facts.h"
#include "base/json.h"

struct heavy;

/* NULL if memory runs out. To be released with free. */
struct heavy *heavy_new(void);
/* The client is its key, if that is in the key file or a rule has asked for it; else its address.
 */
void heavy_note(struct heavy *heavy, struct facts *facts, bool admitted, int64_t now_ms);
/* Writes the heaviest few, in order, as items of the array that is open. */
void heavy_write_json(struct heavy *heavy, int64_t now_ms, struct json *json);

#endif
