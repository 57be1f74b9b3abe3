#include "config.h"

#include "admit/shield/classes.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"

#define SEGMENTS_MAX 6
#define PARAMS_READ 16
#define PARAMS_KEPT 4
#define DEPTH_MAX (3 + SEGMENTS_MAX + 2 * PARAMS_KEPT + 1)
#define CHILDREN_MAX 48
#define FIRST_CLASSES 16
#define SIGHTINGS_NEEDED 3
#define SIGHTINGS_MASK 3u
#define IDLE_US (20 * SECOND_US)
#define UNKNOWN_COST_US (SECOND_US / 10)
#define COST_BANDS 40

/* Each is what stands before the word in a class's name. */
enum kind { HOST = 'h', SCRIPT = 's', METHOD = 'm', SEGMENT = '/', NAME = '&', VALUE = '=' };

struct walk {
    struct classes *classes;
    struct page_class *at;
    bool learn, repeat;
    int64_t now_us;
};

static const struct span any_word = {"*", 1};

void classes_init(struct classes *classes, const uint8_t seed[SIPHASH_KEY_SIZE])
{
    memcpy(classes->seed, seed, sizeof classes->seed);
    classes->items[0].id = 1;
    classes->used = classes->count = 1;
}

static struct page_class **bucket_of(struct classes *classes, uint64_t id)
{
    return &classes->buckets[(id >> 32) % COUNT_OF(classes->buckets)];
}

static uint64_t child_id(const struct page_class *parent, enum kind kind, uint64_t word_hash)
{
    const uint64_t id = (parent->id + (uint64_t)kind) * UINT64_C(0x9e3779b97f4a7c15) ^ word_hash;
    return (id ^ id >> 29) | 1;
}

static struct page_class *look_up(struct classes *classes, uint64_t id)
{
    struct page_class *cls = *bucket_of(classes, id);

    while (cls != NULL && cls->id != id)
        cls = cls->next;
    return cls;
}

/* With its next request. A flood that is spread thin leaves many classes with none so far. */
static int64_t next_demand(const struct page_class *cls)
{
    return cls->demand + ONE_SLOT * class_cost_us(cls) / CLASSES_RECENT_US;
}

/* NULL if the table is full. */
static struct page_class *add_child(struct walk *walk, enum kind kind, struct span word,
                                    uint64_t id)
{
    struct classes *classes = walk->classes;
    struct page_class *parent = walk->at;
    struct page_class *cls = classes->free;
    struct page_class **bucket = bucket_of(classes, id);

    if (cls != NULL)
        classes->free = cls->next;
    else if (classes->used < CLASSES_MAX)
        cls = &classes->items[classes->used++];
    else
        return NULL;
    *cls = (struct page_class){.id = id,
                               .parent = parent,
                               .sibling = parent->children,
                               .next = *bucket,
                               .kind = (char)kind};
    cls->share = parent->share;
    cls->flooded = cls->share > 0 && (parent->flooded || next_demand(cls) > cls->share);
    /* Only for show, so it keeps nothing that would need an escape. */
    for (size_t i = 0; i < min_size(word.length, CLASS_WORD_SIZE - 1); i++) {
        const char c = word.text[i];
        cls->word[i] = (char)(c <= ' ' || c > '~' || strchr("\"\\<>", c) != NULL ? '_' : c);
    }
    *bucket = parent->children = cls;
    parent->child_count++;
    classes->count++;
    return cls;
}

static bool recurs(struct classes *classes, uint64_t id)
{
    uint32_t *entry = &classes->sightings[(id >> 40) % COUNT_OF(classes->sightings)];
    const uint32_t fingerprint = (uint32_t)id & ~SIGHTINGS_MASK;

    *entry = (*entry & ~SIGHTINGS_MASK) == fingerprint ? *entry + 1 : fingerprint + 1;
    if ((*entry & SIGHTINGS_MASK) < SIGHTINGS_NEEDED)
        return false;
    *entry = 0;
    return true;
}

/* A number, a hash or a long text names one page, not a kind. It might also be a secret. */
static bool is_identifier(struct span word)
{
    size_t digits = 0;

    if (word.length >= CLASS_WORD_SIZE * 3 / 4)
        return true;
    for (size_t i = 0; i < word.length; i++)
        digits += word.text[i] >= '0' && word.text[i] <= '9';
    return digits >= 4 || (digits > 0 && digits == word.length);
}

static bool enter(struct walk *walk, struct page_class *cls)
{
    if (cls == NULL)
        return false;
    walk->at = cls;
    if (walk->learn)
        cls->seen_us = walk->now_us;
    return true;
}

/* So that a site's main branches are there from its first requests. */
static bool is_taken_at_once(const struct walk *walk, enum kind kind)
{
    return kind != VALUE && walk->at->child_count == 0 && walk->classes->count < FIRST_CLASSES;
}

/* False if the word has no class. */
static bool enter_word(struct walk *walk, enum kind kind, struct span word)
{
    if (kind != HOST && kind != SCRIPT && is_identifier(word))
        return false;
    const uint64_t id =
        child_id(walk->at, kind,
                 siphash(walk->classes->seed, word.text, min_size(word.length, CLASS_NAME_SIZE)));
    struct page_class *cls = look_up(walk->classes, id);

    if (cls == NULL && walk->learn && !walk->repeat && walk->at->child_count < CHILDREN_MAX &&
        (is_taken_at_once(walk, kind) || recurs(walk->classes, id)))
        cls = add_child(walk, kind, word, id);
    return enter(walk, cls);
}

static void enter_any(struct walk *walk, enum kind kind)
{
    const uint64_t id = child_id(walk->at, kind, 0);
    struct page_class *cls = look_up(walk->classes, id);

    enter(walk, cls == NULL && walk->learn ? add_child(walk, kind, any_word, id) : cls);
}

static void descend(struct walk *walk, enum kind kind, struct span word)
{
    if (!enter_word(walk, kind, word))
        enter_any(walk, kind);
}

static void descend_path(struct walk *walk, const char *path)
{
    for (int depth = 0; depth < SEGMENTS_MAX; depth++) {
        while (*path == '/')
            path++;
        const struct span segment = {path, strcspn(path, "/")};
        if (segment.length == 0)
            return;
        descend(walk, SEGMENT, segment);
        path += segment.length;
    }
}

/* Unknown names are skipped, so that they cannot hide a known one, and end in one "*". */
static void descend_query(struct walk *walk, const char *query)
{
    bool skipped = false;

    for (int read = 0, kept = 0; *query != '\0' && read < PARAMS_READ && kept < PARAMS_KEPT;
         read++) {
        const size_t length = strcspn(query, "&;");
        const char *sign = memchr(query, '=', length);
        const struct span name = {query, sign != NULL ? (size_t)(sign - query) : length};

        if (!enter_word(walk, NAME, name)) {
            skipped = true;
        } else {
            kept++;
            if (sign != NULL)
                descend(walk, VALUE, (struct span){sign + 1, length - name.length - 1});
        }
        query += length + (query[length] != '\0');
    }
    if (skipped || *query != '\0')
        enter_any(walk, NAME);
}

struct page_class *classes_find(struct classes *classes, const struct page_address *address,
                                bool learn, bool repeat, int64_t now_us)
{
    struct walk walk = {classes, &classes->items[0], learn, repeat, now_us};

    descend(&walk, HOST, span_of(address->host));
    if (*address->script != '\0')
        descend(&walk, SCRIPT, span_of(address->script));
    descend(&walk, METHOD, span_of(address->method));
    descend_path(&walk, address->path);
    descend_query(&walk, address->query);
    return walk.at;
}

int64_t class_cost_us(const struct page_class *cls)
{
    const struct timing *own = &cls->own;

    if (own->samples > 0 && cls->quiet_runs > 0)
        return own->cost_us;
    while (cls != NULL && (cls->below.samples == 0 ||
                           (own->samples > 0 && cls->below.rest_load >= own->rest_load)))
        cls = cls->parent;
    if (own->samples == 0)
        return cls != NULL ? cls->below.cost_us : UNKNOWN_COST_US;
    /* It has run only in a crowd, which may have slowed it. */
    return cls != NULL ? own->cost_us * cls->below.rest_load / own->rest_load : own->cost_us;
}

static void evict(struct classes *classes, struct page_class *cls)
{
    struct page_class **link = bucket_of(classes, cls->id);

    while (*link != cls)
        link = &(*link)->next;
    *link = cls->next;
    cls->parent->child_count--;
    cls->id = 0;
    cls->next = classes->free;
    classes->free = cls;
    classes->count--;
}

/* NOLINTBEGIN(misc-no-recursion): the tree is at most DEPTH_MAX deep. */

/* A class goes only when its room is needed: in the table, or among its parent's children. */
static void tick_below(struct classes *classes, struct page_class *cls, int64_t kept,
                       int64_t now_us)
{
    cls->arrivals = cls->arrivals * kept >> 16;
    cls->served_us = cls->served_us * kept >> 16;
    cls->demand =
        cls->waiting_room > 0 ? 0 : cls->arrivals * class_cost_us(cls) / CLASSES_RECENT_US;
    if (cls->own.samples == 0 && cls->requests > 2)
        cls->demand = max64(cls->demand, cls->requests * ONE_SLOT / 2);
    cls->demand_below = cls->demand;
    for (struct page_class **link = &cls->children, *child; (child = *link) != NULL;) {
        const bool crowded =
            cls->child_count >= CHILDREN_MAX || classes->count > CLASSES_MAX * 7 / 8;
        tick_below(classes, child, kept, now_us);
        if (crowded && child->children == NULL && child->requests == 0 &&
            now_us - child->seen_us > IDLE_US) {
            *link = child->sibling;
            evict(classes, child);
        } else {
            cls->demand_below += child->demand_below;
            link = &child->sibling;
        }
    }
}

/* The max-min fair share: parts that want less get what they want, and the others this much. */
static int64_t fair_share(const struct page_class *cls, int64_t allowance)
{
    int64_t share = 0;

    for (int round = 0; round < 8; round++) {
        int64_t left = allowance - (cls->demand <= share ? cls->demand : 0);
        int64_t wanting = cls->demand > share;
        for (const struct page_class *child = cls->children; child; child = child->sibling) {
            if (child->demand_below > share)
                wanting++;
            else
                left -= child->demand_below;
        }
        if (wanting == 0)
            return allowance;
        if (left / wanting <= share)
            break;
        share = left / wanting;
    }
    return share;
}

/* Sharing branch by branch means that a flood gains nothing by splitting into many classes. */
static void share_out(struct page_class *cls, int64_t allowance)
{
    const int64_t share = fair_share(cls, allowance);

    cls->share = max64(share, 1);
    cls->flooded = next_demand(cls) > (cls->flooded ? share * 2 / 3 : share);
    for (struct page_class *child = cls->children; child != NULL; child = child->sibling)
        share_out(child, share);
}

/* NOLINTEND(misc-no-recursion) */

int64_t classes_tick(struct classes *classes, int64_t ticks, int64_t now_us)
{
    int64_t kept = 1 << 16;

    for (; ticks > 0 && kept > 0; ticks--)
        kept = kept * (CLASSES_DECAY - 1) / CLASSES_DECAY;
    tick_below(classes, &classes->items[0], kept, now_us);
    return classes->items[0].demand_below;
}

static size_t cost_band(const struct page_class *cls)
{
    return min_size((size_t)(timing_log(class_cost_us(cls)) / SLOWER_2), COST_BANDS - 1);
}

/* Among very many flooded siblings, a fair share is too small even for a light class. So those
 * that cost far less than the flood are spared, the cheapest first, as far as `allowance` goes. */
static int spare_cheap_classes(struct classes *classes, int64_t allowance)
{
    struct page_class *const end = classes->items + classes->used;
    int64_t light[COST_BANDS] = {0};
    int64_t demand = 1;
    int64_t bands = 0;
    int flooded = 0;

    for (struct page_class *cls = classes->items; cls < end; cls++) {
        if (cls->id == 0 || !cls->flooded)
            continue;
        demand += cls->demand;
        bands += cls->demand * (int64_t)cost_band(cls);
        if (cls->demand <= allowance)
            light[cost_band(cls)] += next_demand(cls);
    }
    size_t spared = 0;
    for (int64_t sum = light[0]; (int64_t)spared + 2 <= bands / demand && sum <= allowance;)
        sum += light[++spared];
    for (struct page_class *cls = classes->items; cls < end; cls++) {
        if (cls->id == 0 || !cls->flooded)
            continue;
        cls->flooded = cls->demand > allowance || cost_band(cls) >= spared;
        flooded += cls->flooded;
    }
    return flooded;
}

int classes_mark_flooded(struct classes *classes, int64_t capacity, int64_t for_cheap)
{
    share_out(&classes->items[0], capacity);
    return spare_cheap_classes(classes, for_cheap);
}

void classes_clear_flooded(struct classes *classes)
{
    for (size_t i = 0; i < classes->used; i++) {
        classes->items[i].flooded = false;
        classes->items[i].share = 0;
    }
}

const char *class_state(const struct page_class *cls)
{
    return cls->waiting_room > 0 ? "waits" : cls->flooded ? "flooded" : "open";
}

char *class_name(const struct page_class *cls, char name[CLASS_NAME_SIZE])
{
    const struct page_class *chain[DEPTH_MAX];
    const char *host = "*";
    const char *method = "*";
    const char *script = NULL;
    size_t depth = 0;
    bool in_query = false;

    for (; cls->parent != NULL; cls = cls->parent) {
        if (cls->kind == HOST)
            host = cls->word;
        else if (cls->kind == METHOD)
            method = cls->word;
        else if (cls->kind == SCRIPT)
            script = cls->word;
        else
            chain[depth++] = cls;
    }
    size_t length = (size_t)snprintf(name, CLASS_NAME_SIZE, "%s %s%s", method, host,
                                     depth == 0 || chain[depth - 1]->kind != SEGMENT ? "/" : "");
    while (depth > 0 && length < CLASS_NAME_SIZE) {
        cls = chain[--depth];
        length += (size_t)snprintf(name + length, CLASS_NAME_SIZE - length, "%c%s",
                                   cls->kind == NAME && !in_query ? '?' : cls->kind, cls->word);
        in_query |= cls->kind == NAME;
    }
    if (script != NULL && length < CLASS_NAME_SIZE)
        snprintf(name + length, CLASS_NAME_SIZE - length, " (%s)", script);
    return name;
}
