/* key_editor_redis.c: edits the keys in Redis. Adding one takes two calls; what concerns all keys
 * of a name walks the whole hash, a slice at a time. */
#include "config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <event2/util.h>

#include "ctl/key_editor.h"
#include "ctl/key_file.h"
#include "ctl/live/key_directory.h"

/* For one call of the script, during which Redis serves nobody else. */
#define CHANGES_MAX 500
#define HEAD_WORDS 7
#define CHANGE_WORDS 4
#define DIGESTS "1"
#define PLANS "2"

extern const unsigned char embedded_edit_keys_lua[];

/* Changes, which are sent when there are enough. After a failure nothing more is done. */
struct edit {
    struct admin_store store;
    bool well;
    struct arena arena;
    const char *words[HEAD_WORDS + CHANGE_WORDS * CHANGES_MAX];
    size_t changes;
    int64_t added_or_removed;
};

static struct edit *edit_open(struct ctl *ctl)
{
    struct edit *edit = ctl_must(arena_alloc(&ctl->arena, sizeof *edit));

    edit->well = admin_store_open(&edit->store, ctl);
    return edit;
}

static bool read_count(struct operation *operation, const redisReply *reply)
{
    operation->number = reply->integer;
    return reply->type == REDIS_REPLY_INTEGER;
}

/* The version is random, so that a Redis that was emptied and filled again shows another. It is a
 * number, so that other programs can INCR it. */
static void send_changes(struct edit *edit)
{
    struct key_tables tables;
    char version[24];
    uint64_t random = 0;
    const char *head[HEAD_WORDS] = {"EVAL",       (const char *)embedded_edit_keys_lua,
                                    "3",          tables.digests,
                                    tables.plans, tables.version,
                                    version};
    const struct redis_command command = {edit->words, HEAD_WORDS + CHANGE_WORDS * edit->changes,
                                          read_count};
    struct operation operation = {.kind = OP_REDIS, .key = tables.digests, .command = &command};

    key_tables_init(&tables, edit->store.redis.prefix);
    evutil_secure_rng_get_bytes(&random, sizeof random);
    snprintf(version, sizeof version, "%" PRIu64, random >> 16);
    memcpy(edit->words, head, sizeof head);
    edit->well = edit->well && (edit->changes == 0 || admin_store_run(&edit->store, &operation));
    edit->added_or_removed += operation.number;
    edit->changes = 0;
    arena_free(&edit->arena);
}

/* A `value` of NULL removes the field. */
static void change(struct edit *edit, const char *hash, const char *field, const char *value)
{
    if (edit->changes == CHANGES_MAX)
        send_changes(edit);

    const char **words = edit->words + HEAD_WORDS + CHANGE_WORDS * edit->changes++;
    words[0] = value != NULL ? "HSET" : "HDEL";
    words[1] = hash;
    words[2] = text_lower(ctl_must(arena_strdup(&edit->arena, field)));
    words[3] = ctl_must(arena_strdup(&edit->arena, value != NULL ? value : ""));
}

static bool edit_close(struct edit *edit)
{
    send_changes(edit);
    return admin_store_finish(&edit->store, edit->well) == CTL_FINE;
}

/* The plan goes first, so that the key never works without it. */
static void put_key(struct edit *edit, const struct listed_key *key)
{
    char record[24 + KEYRING_NAME_LONGEST];

    snprintf(record, sizeof record, "%" PRId64 " %s", key->expires_ms / SECOND_MS, key->name);
    change(edit, PLANS, key->name, key->plan != NULL ? key->plan : "");
    change(edit, DIGESTS, key->digest, record);
}

static bool add(struct ctl *ctl, struct listed_key *key, bool plan_given)
{
    struct edit *edit = edit_open(ctl);
    const char *plan = NULL;

    edit->well = edit->well && key_directory_plan(&edit->store, key->name, &plan);
    const bool fits = plan == NULL || key_shares_plan(ctl, key, plan_given, *plan ? plan : NULL);
    if (fits)
        put_key(edit, key);
    return edit_close(edit) && fits;
}

/* The keys that have this name or the start of this digest; all of them if both are NULL. */
struct selection {
    struct ctl *ctl;
    const char *name, *digest;
    struct listed_keys keys;
};

static void select_key(void *context, const char *digest, const struct key_record *record)
{
    struct selection *selection = context;

    if (selection->name == NULL || strcasecmp(record->holder.name, selection->name) == 0 ||
        (selection->digest != NULL && key_digest_starts(digest, selection->digest)))
        listed_keys_add(
            selection->ctl, &selection->keys,
            (struct listed_key){record->holder.name, NULL, digest, record->expires_ms, 0});
}

static int by_name(const void *first, const void *second)
{
    const struct listed_key *a = first;
    const struct listed_key *b = second;
    const int names = strcasecmp(a->name, b->name);

    return names != 0 ? names : strcmp(a->digest, b->digest);
}

/* Sorted by name, and each key once. */
static struct listed_keys select_keys(struct edit *edit, const char *name, const char *digest)
{
    struct selection selection = {edit->store.ctl, name, digest, {NULL, 0}};
    struct listed_keys *keys = &selection.keys;
    size_t kept = 1;

    edit->well = edit->well && key_directory_each(&edit->store, select_key, &selection);
    if (!edit->well || keys->count == 0)
        return (struct listed_keys){NULL, 0};
    qsort(keys->items, keys->count, sizeof *keys->items, by_name);
    for (size_t i = 1; i < keys->count; i++)
        if (by_name(&keys->items[i], &keys->items[kept - 1]) != 0)
            keys->items[kept++] = keys->items[i];
    return (struct listed_keys){keys->items, kept};
}

/* Some neighbours in a list, whose plans one call fetches. */
struct plan_query {
    struct ctl *ctl;
    struct listed_key *keys;
    size_t count;
};

static bool read_plans(struct operation *operation, const redisReply *reply)
{
    const struct plan_query *query = operation->context;

    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != query->count)
        return false;
    for (size_t i = 0; i < query->count; i++)
        if (reply->element[i]->type == REDIS_REPLY_STRING && *reply->element[i]->str != '\0')
            query->keys[i].plan =
                text_lower(ctl_must(arena_strdup(&query->ctl->arena, reply->element[i]->str)));
    return true;
}

static bool list(struct ctl *ctl, struct listed_keys *keys)
{
    struct edit *edit = edit_open(ctl);
    struct key_tables tables;
    const char *words[2 + CHANGES_MAX] = {"HMGET", tables.plans};

    key_tables_init(&tables, ctl->conf->redis.prefix);
    *keys = select_keys(edit, NULL, NULL);
    for (size_t at = 0; edit->well && at < keys->count; at += CHANGES_MAX) {
        struct plan_query query = {ctl, keys->items + at, min_size(keys->count - at, CHANGES_MAX)};
        const struct redis_command command = {words, 2 + query.count, read_plans};
        struct operation get = {
            .kind = OP_REDIS, .key = tables.plans, .command = &command, .context = &query};
        for (size_t i = 0; i < query.count; i++)
            words[2 + i] = text_lower(ctl_must(arena_strdup(&edit->arena, query.keys[i].name)));
        edit->well = admin_store_run(&edit->store, &get);
        arena_free(&edit->arena);
    }
    return edit_close(edit);
}

static bool set_plan(struct ctl *ctl, const char *name, const char *plan, int64_t *count)
{
    struct edit *edit = edit_open(ctl);

    *count = (int64_t)select_keys(edit, name, NULL).count;
    if (*count > 0)
        change(edit, PLANS, name, plan != NULL ? plan : "");
    return edit_close(edit);
}

static bool remove_keys(struct ctl *ctl, const char *wanted, int64_t *count)
{
    struct edit *edit = edit_open(ctl);
    const struct listed_keys keys = select_keys(edit, wanted, wanted);
    int64_t named = 0;

    *count = (int64_t)keys.count;
    for (size_t i = 0; i < keys.count; i++)
        named += strcasecmp(keys.items[i].name, wanted) == 0;
    const bool clear = key_choice_is_clear(ctl, named, *count - named);
    for (size_t i = 0; clear && i < keys.count; i++)
        change(edit, DIGESTS, keys.items[i].digest, NULL);
    send_changes(edit);
    /* As in the key file, a name's plan goes with its last key. */
    if (clear && keys.count > 0 &&
        (named > 0 || select_keys(edit, keys.items->name, NULL).count == 0))
        change(edit, PLANS, keys.items->name, NULL);
    return edit_close(edit) && clear;
}

const struct key_editor key_editor_redis = {add, list, set_plan, remove_keys};

/* Gateways would find the record of such a line broken. */
static bool fits_in_redis(struct key_file *file)
{
    const struct span text = file->rest;
    struct key_line line;

    while (key_file_next(file, &line)) {
        if (line.name != NULL &&
            (!keyring_name_is_usable(line.name) || span_of(line.plan).length > KEY_PLAN_LONGEST)) {
            ctl_fail(file->ctl, "%s:%d: the name has a control character, or the plan is too long",
                     file->path, line.number);
            return false;
        }
    }
    file->rest = text;
    return true;
}

bool key_editor_import(struct ctl *ctl, const char *path, int64_t *count)
{
    struct key_file file = {.ctl = ctl};
    struct key_line line;

    if (!key_file_open(&file, path, KEY_FILE_IMPORT) || !fits_in_redis(&file))
        return false;

    struct edit *edit = edit_open(ctl);
    while (edit->well && key_file_next(&file, &line)) {
        if (line.name == NULL)
            continue;
        put_key(edit, &(struct listed_key){line.name, line.plan, line.digest, line.expires_ms, 0});
        ++*count;
    }
    return edit_close(edit);
}
