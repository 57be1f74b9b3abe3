/* checkup_accounts.c: whether the store can keep what customers pay for: their keys, long quotas
 * and usage. */
#include "config.h"

#include <string.h>

#include "ctl/live/checkup.h"
#include "ctl/live/usage_report.h"
#include "store/redis/command.h"

/* What no client's next request would bring back, or NULL. */
static const char *records_of(const struct conf *conf)
{
    if (conf->key_store == KEY_STORE_REDIS)
        return conf->usage ? "API keys and usage" : "API keys";
    return conf->usage ? "usage" : NULL;
}

/* What would be lost, or NULL if that is little. */
static const char *at_stake(struct ctl *ctl)
{
    const struct conf *conf = ctl->conf;
    const char *records = records_of(conf);

    for (const struct limit *limit = conf->limits; limit < conf->limits + conf->limit_count;
         limit++)
        if (limit_longest_window_ms(limit) >= DAY_MS)
            return ctl_must(arena_printf(&ctl->arena, "%s%sdaily or monthly quotas",
                                         records != NULL ? records : "",
                                         records != NULL ? " and " : ""));
    return records;
}

static bool read_appends(struct operation *operation, const redisReply *reply)
{
    operation->number = reply->type != REDIS_REPLY_STRING || !strstr(reply->str, "aof_enabled:0");
    return true;
}

static bool read_saves(struct operation *operation, const redisReply *reply)
{
    operation->number =
        !reply_is_texts(reply) || reply->elements != 2 || reply->element[1]->len > 0;
    return true;
}

void checkup_persistence(struct checkup *checkup, struct admin_store *store, const char *tag)
{
    const char *lost = at_stake(checkup->ctl);
    const char *info_words[] = {"INFO", "persistence"};
    const char *config_words[] = {"CONFIG", "GET", "save"};
    const struct redis_command info = {info_words, COUNT_OF(info_words), read_appends};
    const struct redis_command config = {config_words, COUNT_OF(config_words), read_saves};
    struct operation appends = {.kind = OP_REDIS, .key = tag, .command = &info};
    struct operation saves = {.kind = OP_REDIS, .key = tag, .command = &config};

    /* An ACL, a proxy or a managed Redis may not tell, which is no fault. */
    if (lost == NULL || !admin_store_run(store, &appends) || appends.number != 0)
        return;
    /* An ACL user need not have CONFIG, which also gives away passwords. */
    const bool known = store->redis.username == NULL && admin_store_run(store, &saves);
    const char *server = store->backend->ops->server_for(store->backend, tag);
    if (!known || saves.number == 0)
        checkup_note(checkup, GRADE_WARNING,
                     "%s has no %s, so a restart of it %s lose %s; set appendonly yes",
                     server != NULL ? server : "Redis",
                     known ? "persistence" : "persistence by an append-only file",
                     known ? "would" : "may", lost);
}

static bool read_evicts(struct operation *operation, const redisReply *reply)
{
    operation->number = reply->type == REDIS_REPLY_STRING &&
                        strstr(reply->str, "maxmemory_policy:allkeys") != NULL &&
                        strstr(reply->str, "\nmaxmemory:0\r") == NULL;
    return true;
}

void checkup_eviction(struct checkup *checkup, struct admin_store *store, const char *tag)
{
    const char *records = records_of(checkup->ctl->conf);
    const char *words[] = {"INFO", "memory"};
    const struct redis_command info = {words, COUNT_OF(words), read_evicts};
    struct operation evicts = {.kind = OP_REDIS, .key = tag, .command = &info};

    if (records == NULL || !admin_store_run(store, &evicts) || evicts.number == 0)
        return;
    const char *server = store->backend->ops->server_for(store->backend, tag);
    checkup_note(
        checkup, GRADE_WARNING,
        "%s may evict %s when it is full; set maxmemory-policy to noeviction or volatile-ttl",
        server != NULL ? server : "Redis", records);
}

/* A row of zeros, on a day that no report reaches, runs every command that a gateway needs. */
void checkup_usage(struct checkup *checkup, struct admin_store *store)
{
    static const struct usage_row nothing = {.name = "(check)"};
    struct usage_batch batch = {"(check)", 0, &nothing, 1, true, false};
    struct operation add = {.kind = OP_ADD_USAGE, .context = &batch};
    struct usage_report report = {.daily = false};

    add.key = ctl_must(arena_printf(&store->ctl->arena, "%s" USAGE_KEY_STEM, store->redis.prefix));
    bool well = admin_store_run(store, &add);
    batch = (struct usage_batch){"(check)", 1, NULL, 0, false, true};
    well = well && admin_store_run(store, &add) && usage_report_read(&report, store);
    if (well)
        checkup_note(checkup, GRADE_OK, "usage can be recorded and read");
    else
        checkup_note(checkup, GRADE_PROBLEM, "usage cannot be kept: %s", store->trouble);
}
