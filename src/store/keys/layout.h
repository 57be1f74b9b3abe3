/* layout.h: API keys as Redis holds them, and the commands that read them. docs/keys.md gives the
 * layout to other programs, so a change to it needs a new version in the names.
 *
 *     PREFIX:{keys}:v1:digests   hash: a key's SHA-256, in hex -> "EXPIRES NAME"
 *     PREFIX:{keys}:v1:plans     hash: NAME in lower case -> its plan, or ""
 *     PREFIX:{keys}:v1:version   any text that differs after each change */
#ifndef STINTD_STORE_KEYS_LAYOUT_H
#define STINTD_STORE_KEYS_LAYOUT_H

#include "admit/key_lookup.h"
#include "store/redis/command.h"

#define KEY_TABLE_NAME_SIZE 128
#define KEY_QUERY_MAX 128
#define KEY_QUERY_HEAD 6
#define KEY_PLAN_LONGEST 128

struct key_tables {
    char digests[KEY_TABLE_NAME_SIZE], plans[KEY_TABLE_NAME_SIZE], version[KEY_TABLE_NAME_SIZE];
};

/* `holder` points into the record itself and into the reply. */
struct key_record {
    enum { RECORD_ABSENT, RECORD_BROKEN, RECORD_GOOD } state;
    struct key_holder holder;
    int64_t expires_ms;
    char id[KEYRING_ID_SIZE], plan[KEY_PLAN_LONGEST + 1];
};

/* One call that looks up some digests. Set the two functions, which run as the reply is read. */
struct key_query {
    struct operation operation;
    void (*take_version)(struct key_query *query, const char *version, int64_t key_count);
    void (*take_record)(struct key_query *query, const char *digest,
                        const struct key_record *record);
    struct key_tables tables;
    struct redis_command command;
    const char *words[KEY_QUERY_HEAD + KEY_QUERY_MAX];
    char digests[KEY_QUERY_MAX][DIGEST_WHOLE_TEXT_SIZE];
    size_t count;
};

/* A walk over all keys, a slice with each run of `operation`. A key may come twice. Its record has
 * no plan. */
struct key_scan {
    struct operation operation;
    void (*visit)(struct key_scan *scan, const char *digest, const char *record);
    struct key_tables tables;
    struct redis_command command;
    const char *words[5];
    char cursor[24];
};

void key_tables_init(struct key_tables *tables, const char *prefix);
void key_record_read(struct key_record *record, const char *text, const char *plan);

/* Makes `operation` ready to run, with no digest yet. */
void key_query_begin(struct key_query *query, const struct key_tables *tables);
/* At most KEY_QUERY_MAX. */
void key_query_add(struct key_query *query, const char digest[DIGEST_WHOLE_TEXT_SIZE]);

void key_scan_begin(struct key_scan *scan, const struct key_tables *tables);
/* After a slice: whether it was the last. */
bool key_scan_ended(const struct key_scan *scan);

#endif
