/* memory.h: the store that counts in this process, with the same verdicts as the Lua.
 * It stays within its budget by forgetting the least recently used counters, those of refused
 * clients last. It never refuses a request for lack of room. */
#ifndef STINTD_STORE_MEMORY_MEMORY_H
#define STINTD_STORE_MEMORY_MEMORY_H

#include "admit/limit_query.h"

struct memory;

struct memory *memory_new(int64_t budget);
/* Takes NULL too. */
void memory_free(struct memory *memory);
/* Fills in the results. */
void memory_decide(struct memory *memory, struct limit_query *query, int64_t now_ms);
/* A whole decision: the results, the bans that follow from them, and the verdict. */
void local_decide(struct memory *memory, struct limit_query *query, int64_t now_ms);
/* Whether memory_decide would refuse. Charges nothing. */
bool memory_refuses(struct memory *memory, const struct limit_query *query, int64_t now_ms);
/* Visits a slice of the keys, and returns the cursor of the next. The first is 0, and so is the one
 * after the last. A key that is there all along is visited once. */
int64_t memory_scan(const struct memory *memory, int64_t cursor,
                    void (*visit)(void *context, const char *key), void *context);
/* A short text, good until the next call; or NULL. */
const char *memory_get(struct memory *memory, const char *key, int64_t now_ms);
/* Keeps it for `ms`, or with 0 for ever. It is among the last to be forgotten. */
bool memory_set(struct memory *memory, const char *key, const char *text, int64_t ms,
                int64_t now_ms);
/* False if there is no such key. */
bool memory_forget(struct memory *memory, const char *key, int64_t now_ms);
/* See tally_rewind. */
void memory_rewind(struct memory *memory, int64_t now_ms);
/* The bytes in use, with the allocator's share. */
size_t memory_used(const struct memory *memory);

#endif
