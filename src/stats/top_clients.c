#include "config.h"

#include "stats/top_clients.h"

#include <stdlib.h>
#include <string.h>

#include <event2/util.h>

#include "base/clock.h"
#include "base/compat.h"
#include "stats/recent_bans.h"

#define SETS ((size_t)64)
#define WAYS 4
#define MINUTES 5
#define HEAVIEST_SHOWN 10
#define REFUSED_SHOWN 20
#define PATH_KEPT 120
#define V6_BITS 64

struct entry {
    uint64_t hash;
    int64_t minute;   /* the latest that the counts cover */
    int64_t requests; /* the sum of the counts */
    int64_t wear;     /* newcomers that it has kept out in that minute */
    struct tally {
        int64_t admitted, refused;
    } counts[MINUTES];
    bool is_key;
    char name[KEYRING_NAME_LONGEST + 1];
    char rule[RULE_NAME_SIZE]; /* or empty */
    char path[PATH_KEPT + 1];  /* of its last request */
};

struct top_clients {
    uint64_t seed;
    struct entry entries[SETS * WAYS];
};

struct top_clients *top_clients_new(void)
{
    struct top_clients *top = calloc(1, sizeof *top);

    if (top != NULL)
        evutil_secure_rng_get_bytes(&top->seed, sizeof top->seed);
    return top;
}

static uint64_t mix(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

static uint64_t hash_of(const struct top_clients *top, const struct facts *facts)
{
    const struct addr *address = &facts->address;

    if (facts->key.id != NULL)
        return mix(~top->seed, facts->key.id, strlen(facts->key.id));
    if (!facts->has_address)
        return top->seed;
    return mix(top->seed, address->bytes, (addr_is_v4(address) ? ADDR_BITS : V6_BITS) / 8);
}

static void age(struct entry *entry, int64_t minute)
{
    for (int64_t m = max64(entry->minute, minute - MINUTES) + 1; m <= minute; m++) {
        struct tally *old = &entry->counts[m % MINUTES];
        entry->requests -= old->admitted + old->refused;
        *old = (struct tally){0, 0};
        entry->wear = 0;
    }
    entry->minute = minute;
}

static void name_after(struct entry *entry, const struct facts *facts)
{
    char address[ADDR_TEXT_SIZE];
    const char *name = facts->key.name != NULL ? facts->key.name : facts->key.id;

    entry->is_key = name != NULL;
    if (name == NULL && facts->has_address && !addr_is_v4(&facts->address))
        name = addr_format(&facts->address, ADDR_V4_BITS, V6_BITS, address);
    else if (name == NULL)
        name = facts->address_text;
    memcpy(entry->name, name, compat_strnlen(name, sizeof entry->name - 1));
}

/* NULL if the client has no place yet. */
static struct entry *place_of(struct top_clients *top, const struct facts *facts, const char *rule,
                              int64_t minute)
{
    const uint64_t hash = mix(hash_of(top, facts), rule, strlen(rule));
    struct entry *set = &top->entries[hash % SETS * WAYS];
    struct entry *lightest = set;

    for (struct entry *entry = set; entry < set + WAYS; entry++) {
        age(entry, minute);
        if (entry->hash == hash)
            return entry;
        if (entry->requests - entry->wear < lightest->requests - lightest->wear)
            lightest = entry;
    }
    if (++lightest->wear < lightest->requests)
        return NULL;
    *lightest = (struct entry){.hash = hash, .minute = minute};
    name_after(lightest, facts);
    memcpy(lightest->rule, rule, compat_strnlen(rule, sizeof lightest->rule - 1));
    return lightest;
}

static void note(struct top_clients *top, struct facts *facts, const char *rule, bool admitted,
                 int64_t now_ms)
{
    if (conf_lists_keys(facts->conf))
        facts_key(facts);
    struct entry *entry = place_of(top, facts, rule, now_ms / MINUTE_MS);
    if (entry == NULL)
        return;
    struct tally *tally = &entry->counts[entry->minute % MINUTES];
    const size_t length = compat_strnlen(facts->paths.requested, PATH_KEPT);
    ++*(admitted ? &tally->admitted : &tally->refused);
    entry->requests++;
    memcpy(entry->path, facts->paths.requested, length);
    entry->path[length] = '\0';
}

void top_clients_note(struct top_clients *top, struct facts *facts, bool admitted, int64_t now_ms)
{
    note(top, facts, "", admitted, now_ms);
}

void top_clients_note_refusal(struct top_clients *top, struct facts *facts, const char *rule,
                              int64_t now_ms)
{
    note(top, facts, rule, false, now_ms);
}

static int heavier_first(const void *left, const void *right)
{
    const struct entry *a = *(const struct entry *const *)left;
    const struct entry *b = *(const struct entry *const *)right;

    if (a->requests != b->requests)
        return a->requests > b->requests ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void write_entry(const struct entry *entry, struct json *json)
{
    int64_t refused = 0;

    for (size_t m = 0; m < MINUTES; m++)
        refused += entry->counts[m].refused;
    json_open(json, NULL, '{');
    json_text(json, "kind", entry->is_key ? "key" : "ip");
    json_text(json, "name", entry->name);
    if (*entry->rule != '\0')
        json_text(json, "rule", entry->rule);
    else
        json_number(json, "admitted", entry->requests - refused);
    json_number(json, "refused", refused);
    json_text(json, "path", entry->path);
    json_close(json, '}');
}

void top_clients_write_json(struct top_clients *top, int64_t now_ms, struct json *json)
{
    const struct entry *order[SETS * WAYS];

    for (size_t i = 0; i < COUNT_OF(order); i++) {
        age(&top->entries[i], now_ms / MINUTE_MS);
        order[i] = &top->entries[i];
    }
    qsort(order, COUNT_OF(order), sizeof(const struct entry *), heavier_first);
    const size_t shown = *order[0]->rule != '\0' ? REFUSED_SHOWN : HEAVIEST_SHOWN;
    for (size_t i = 0; i < shown && order[i]->requests > 0; i++)
        write_entry(order[i], json);
}
