#include "config.h"

#include "ctl/live/key_directory.h"

#include <string.h>
#include <strings.h>

const char *key_directory_name(const struct conf *conf)
{
    return conf->key_store == KEY_STORE_REDIS ? "Redis" : conf->key_file;
}

static void ignore_version(struct key_query *query, const char *version, int64_t key_count)
{
    (void)query;
    (void)version;
    (void)key_count;
}

static void take_record(struct key_query *query, const char *digest,
                        const struct key_record *record)
{
    struct key_lookups *lookups = query->operation.context;
    struct key_lookup *lookup = lookups->items;

    while (strcmp(lookup->digest, digest) != 0)
        lookup++;
    if (record->state == RECORD_GOOD)
        key_lookup_found(lookup, lookups->arena, &record->holder, record->expires_ms);
    else if (record->state == RECORD_ABSENT)
        lookup->state = KEY_ABSENT;
    else
        ctl_warn("the record of %.16s in %s is broken", digest, query->tables.digests);
}

static void look_up_in_file(const struct keyring *keyring, struct key_lookups *lookups)
{
    char digest[DIGEST_TEXT_SIZE];
    int64_t expires_ms = 0;

    for (struct key_lookup *at = lookups->items; at < lookups->items + lookups->count; at++) {
        const struct key_holder *holder =
            keyring_find(keyring, digest_text(at->key, digest), &expires_ms);
        at->state = KEY_ABSENT;
        if (holder != NULL)
            key_lookup_found(at, lookups->arena, holder, expires_ms);
    }
}

bool key_directory_look_up(struct admin_store *store, struct key_lookups *lookups)
{
    const struct conf *conf = store->ctl->conf;
    struct key_query query = {.take_version = ignore_version, .take_record = take_record};
    struct key_tables tables;

    if (conf->keyring != NULL) {
        look_up_in_file(conf->keyring, lookups);
        return true;
    }
    key_tables_init(&tables, conf->redis.prefix);
    key_query_begin(&query, &tables);
    query.operation.context = lookups;
    for (size_t i = 0; i < lookups->count; i++)
        key_query_add(&query, lookups->items[i].digest);
    return admin_store_run(store, &query.operation);
}

static bool read_plan(struct operation *operation, const redisReply *reply)
{
    operation->number = reply->type == REDIS_REPLY_STRING;
    if (operation->number)
        snprintf(operation->value, sizeof operation->value, "%s", reply->str);
    return operation->number || reply->type == REDIS_REPLY_NIL;
}

bool key_directory_plan(struct admin_store *store, const char *name, const char **plan)
{
    char field[KEYRING_ID_SIZE];
    struct key_tables tables;
    const char *words[] = {"HGET", tables.plans, field};
    const struct redis_command command = {words, COUNT_OF(words), read_plan};
    struct operation get = {.kind = OP_REDIS, .key = tables.plans, .command = &command};

    key_tables_init(&tables, store->redis.prefix);
    snprintf(field, sizeof field, "%s", name);
    text_lower(field);
    const bool well = admin_store_run(store, &get);
    *plan = well && get.number ? text_lower(ctl_must(arena_strdup(&store->ctl->arena, get.value)))
                               : NULL;
    return well;
}

struct walk {
    struct key_scan scan;
    void (*visit)(void *context, const char *digest, const struct key_record *record);
    void *context;
    int64_t broken;
};

static void visit_record(struct key_scan *scan, const char *digest, const char *text)
{
    struct walk *walk = CONTAINER_OF(scan, struct walk, scan);
    struct key_record record;

    key_record_read(&record, text, "");
    if (record.state == RECORD_GOOD && strlen(digest) == 2 * DIGEST_SIZE &&
        text_made_of(digest, TEXT_DIGITS "abcdef"))
        walk->visit(walk->context, digest, &record);
    else if (walk->broken++ == 0)
        ctl_warn("%s has a field, %.8s..., that is not 64 hex digits in lower case with the value "
                 "EXPIRES NAME; it is left out, so mend it with HSET or HDEL",
                 scan->tables.digests, digest);
}

bool key_directory_each(struct admin_store *store,
                        void (*visit)(void *context, const char *digest,
                                      const struct key_record *record),
                        void *context)
{
    struct walk walk = {.scan.visit = visit_record, .visit = visit, .context = context};
    struct key_tables tables;

    key_tables_init(&tables, store->redis.prefix);
    key_scan_begin(&walk.scan, &tables);
    do {
        if (!admin_store_run(store, &walk.scan.operation))
            return false;
    } while (!key_scan_ended(&walk.scan));
    return true;
}

struct name_search {
    const char *spellings[2];
    const char *found;
};

static void compare_name(void *context, const char *digest, const struct key_record *record)
{
    struct name_search *search = context;

    (void)digest;
    for (size_t i = 0; i < COUNT_OF(search->spellings); i++)
        if (strcasecmp(record->holder.name, search->spellings[i]) == 0)
            search->found = search->spellings[i];
}

bool key_directory_holder(struct admin_store *store, const char *name, bool thorough,
                          struct key_holder *holder)
{
    struct ctl *ctl = store->ctl;
    const char *plan = NULL;

    *holder = (struct key_holder){NULL, NULL, NULL};
    if (ctl->conf->key_store != KEY_STORE_REDIS) {
        const struct key_holder *listed =
            ctl->conf->keyring != NULL ? keyring_holder(ctl->conf->keyring, name) : NULL;
        *holder = listed != NULL ? *listed : *holder;
        return true;
    }
    /* An id is its name with some bytes as %XX. */
    char *decoded = ctl_must(arena_strdup(&ctl->arena, name));
    text_percent_decode(decoded, "");
    struct name_search search = {{decoded, name}, NULL};
    for (size_t i = 0; search.found == NULL && i < (strcmp(decoded, name) != 0 ? 2U : 1U); i++) {
        if (!key_directory_plan(store, search.spellings[i], &plan))
            return false;
        search.found = plan != NULL ? search.spellings[i] : NULL;
    }
    if (search.found == NULL && thorough && !key_directory_each(store, compare_name, &search))
        return false;
    if (search.found != NULL && keyring_name_is_usable(search.found))
        *holder = (struct key_holder){
            search.found,
            keyring_id(search.found, ctl_must(arena_alloc(&ctl->arena, KEYRING_ID_SIZE))),
            plan != NULL && *plan != '\0' ? plan : NULL};
    return true;
}
