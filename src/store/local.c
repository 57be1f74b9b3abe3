#include "config.h"

#include "store/local.h"

void local_decide(struct memory *memory, struct limit_query *query, int64_t now_ms)
{
    struct limit_query ban;

    memory_decide(memory, query, now_ms);
    while (limit_query_next_ban(query, &ban)) {
        memory_decide(memory, &ban, now_ms);
        limit_query_ban_started(&ban);
    }
    limit_query_conclude(query, DECIDER_MEMORY);
}
