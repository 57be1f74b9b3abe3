/* local.h: a whole decision in the memory store: the verdict, and the bans that follow from it. */
#ifndef STINTD_STORE_LOCAL_H
#define STINTD_STORE_LOCAL_H

#include "store/memory.h"

void local_decide(struct memory *memory, struct limit_query *query, int64_t now_ms);

#endif
