#include "config.h"

#include "admit/overrides.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

const char *const override_names[OVERRIDE_KINDS] = {"ban", "allow"};
const char overrides_full[] =
    "there are 10000 manual bans and allow entries already; long lists belong in deny";

int64_t overrides_now_ms(const struct overrides *list, int64_t wall_ms)
{
    return wall_ms + list->skew_ms;
}

/* The result points into `member`. */
static bool parse(const char *member, struct override *override)
{
    const char *colon = strchr(member, ':');

    if (colon == NULL || strlen(member) > OVERRIDE_MEMBER_LONGEST)
        return false;
    *override = (struct override){.client = colon + 1};
    if (text_starts(member, "allow:"))
        override->kind = OVERRIDE_ALLOW;
    else if (!text_starts(member, "ban:"))
        return false;
    if (text_starts(override->client, "key=")) {
        override->key_id = override->client + strlen("key=");
        return true;
    }
    return text_starts(override->client, "ip=") &&
           network_parse(override->client + strlen("ip="), &override->network) == NULL;
}

static int compare(const void *first, const void *second)
{
    const struct override *a = first;
    const struct override *b = second;

    if (a->kind != b->kind)
        return a->kind == OVERRIDE_BAN ? -1 : 1;
    if (a->key_id == NULL && b->key_id == NULL)
        return memcmp(&a->network, &b->network, sizeof a->network);
    if (a->key_id == NULL || b->key_id == NULL)
        return a->key_id == NULL ? -1 : 1;
    return strcmp(a->key_id, b->key_id);
}

static struct override *look_up(const struct overrides *list, const struct override *wanted)
{
    return list->count > 0 ? bsearch(wanted, list->items, list->count, sizeof *wanted, compare)
                           : NULL;
}

bool overrides_add(struct overrides *list, const char *member, int64_t ends_ms)
{
    if (list->count == list->room) {
        struct override *items = realloc(list->items, (2 * list->room + 8) * sizeof *items);
        if (items == NULL)
            return false;
        list->items = items;
        list->room = 2 * list->room + 8;
    }
    struct override *override = &list->items[list->count];
    char *copy = strdup(member);
    if (copy == NULL)
        return false;
    if (!parse(copy, override)) {
        free(copy);
        return true;
    }
    override->member = copy;
    override->ends_ms = ends_ms;
    list->count++;
    return true;
}

static void note_size(struct overrides *list, const struct network *network)
{
    struct addr mask;

    for (size_t i = 0; i < sizeof mask.bytes; i++)
        mask.bytes[i] = network->first.bytes[i] ^ network->last.bytes[i];
    for (size_t i = 0; i < list->mask_count; i++)
        if (memcmp(&list->host_masks[i], &mask, sizeof mask) == 0)
            return;
    list->host_masks[list->mask_count++] = mask;
}

void overrides_seal(struct overrides *list, int64_t wall_ms)
{
    const int64_t now_ms = overrides_now_ms(list, wall_ms);
    size_t kept = 0;

    list->mask_count = 0;
    list->keys_end_ms = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct override override = list->items[i];
        if (override.ends_ms <= now_ms) {
            free(override.member);
            continue;
        }
        list->items[kept++] = override;
        if (override.key_id != NULL)
            list->keys_end_ms = max64(list->keys_end_ms, override.ends_ms);
        else
            note_size(list, &override.network);
    }
    if (kept > 0)
        qsort(list->items, kept, sizeof *list->items, compare);
    list->count = min_size(kept, 1);
    for (size_t i = 1; i < kept; i++) {
        if (strcmp(list->items[i].member, list->items[list->count - 1].member) == 0)
            free(list->items[i].member);
        else
            list->items[list->count++] = list->items[i];
    }
}

const char *overrides_set(struct overrides *list, const char *member, int64_t ms, int64_t wall_ms)
{
    const int64_t ends_ms = ms > 0 ? overrides_now_ms(list, wall_ms) + ms : 0;
    struct override wanted;

    if (!parse(member, &wanted) || ms > OVERRIDE_LONGEST_MS)
        return "that is not a ban or an allow entry";
    if (list->count == OVERRIDES_MAX)
        overrides_seal(list, wall_ms);
    struct override *known = look_up(list, &wanted);
    if (known != NULL)
        known->ends_ms = ends_ms;
    else if (ms > 0 && list->count == OVERRIDES_MAX)
        return overrides_full;
    else if (!overrides_add(list, member, ends_ms))
        return "out of memory";
    overrides_seal(list, wall_ms);
    return NULL;
}

void overrides_free(struct overrides *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].member);
    free(list->items);
    memset(list, 0, sizeof *list);
}

static const struct override *later(const struct override *a, const struct override *b)
{
    return a == NULL || (b != NULL && b->ends_ms > a->ends_ms) ? b : a;
}

const struct override *overrides_find(const struct overrides *list, enum override_kind kind,
                                      const struct addr *address, const char *key_id,
                                      int64_t wall_ms)
{
    struct override wanted = {.kind = kind, .key_id = key_id};
    const struct override *found = key_id != NULL ? look_up(list, &wanted) : NULL;

    wanted.key_id = NULL;
    for (size_t m = 0; address != NULL && m < list->mask_count; m++) {
        const uint8_t *mask = list->host_masks[m].bytes;
        for (size_t i = 0; i < sizeof address->bytes; i++) {
            wanted.network.first.bytes[i] = (uint8_t)(address->bytes[i] & ~mask[i]);
            wanted.network.last.bytes[i] = address->bytes[i] | mask[i];
        }
        if (network_holds(&wanted.network, address))
            found = later(found, look_up(list, &wanted));
    }
    return found != NULL && found->ends_ms > overrides_now_ms(list, wall_ms) ? found : NULL;
}
