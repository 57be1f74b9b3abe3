#include "config.h"

#include "admit/shield/classes.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"

#define SEGMENTS_MAX 6
#define PARAMS_READ 16
#define PARAMS_KEPT 4
#define FEW_VALUES 12
#define DEPTH_MAX (3 + 1 + PARAMS_KEPT + 1 + SEGMENTS_MAX + 2)
#define CHILDREN_MAX 48
#define FIRST_CLASSES 16
#define SIGHTINGS_NEEDED 3
#define SIGHTINGS_MASK 3u
#define IDLE_US (20 * SECOND_US)
#define UNKNOWN_COST_US (SECOND_US / 10)

/* The kind of a value is VALUE plus the number of its parameter. */
enum kind { HOST, SCRIPT, METHOD, QUERY, NAME, SEGMENT, VALUE };

/* A parameter whose value may tell classes apart. */
struct candidate {
    struct span value;
    int kind, variety;
};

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

static uint64_t child_id(const struct page_class *parent, int kind, uint64_t word_hash)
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

/* NULL if the table is full. */
static struct page_class *add_child(struct walk *walk, int kind, struct span word, uint64_t id)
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
    cls->flooded = cls->share > 0 && (parent->flooded || class_next_demand(cls) > cls->share);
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
static bool is_taken_at_once(const struct walk *walk, int kind)
{
    return kind < VALUE && walk->at->child_count == 0 && walk->classes->count < FIRST_CLASSES;
}

/* False if the word has no class. */
static bool enter_word(struct walk *walk, int kind, struct span word)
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

static void enter_any(struct walk *walk, int kind)
{
    const uint64_t id = child_id(walk->at, kind, 0);
    struct page_class *cls = look_up(walk->classes, id);

    enter(walk, cls == NULL && walk->learn ? add_child(walk, kind, any_word, id) : cls);
}

static void descend(struct walk *walk, int kind, struct span word)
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

static void note_value(struct walk *walk, struct span value)
{
    struct page_class *name = walk->at;

    if (!walk->learn || name->variety == 64)
        return;
    const uint64_t bit = UINT64_C(1) << siphash(walk->classes->seed, value.text, value.length) % 64;
    if ((name->values & bit) == 0)
        name->variety++;
    name->values |= bit;
}

/* Keeps the two with the fewest values, in that order. */
static void offer(struct candidate best[2], struct candidate next)
{
    if (best[0].kind == 0 || next.variety < best[0].variety) {
        best[1] = best[0];
        best[0] = next;
    } else if (best[1].kind == 0 || next.variety < best[1].variety) {
        best[1] = next;
    }
}

/* Unknown names are skipped, so that they cannot hide a known one, and end in one "*". */
static void descend_names(struct walk *walk, const char *query, struct candidate best[2])
{
    bool skipped = false;

    enter_any(walk, QUERY);
    for (int read = 0, kept = 0; *query != '\0' && read < PARAMS_READ && kept < PARAMS_KEPT;
         read++) {
        const size_t length = strcspn(query, "&;");
        const char *sign = memchr(query, '=', length);
        const struct span name = {query, sign != NULL ? (size_t)(sign - query) : length};
        const struct span value = {query + name.length + (sign != NULL),
                                   length - name.length - (sign != NULL)};

        query += length + (query[length] != '\0');
        if (!enter_word(walk, NAME, name)) {
            skipped = true;
            continue;
        }
        if (!is_identifier(value)) {
            note_value(walk, value);
            offer(best, (struct candidate){value, VALUE + kept, walk->at->variety});
        }
        kept++;
    }
    if (skipped || *query != '\0')
        enter_any(walk, NAME);
}

struct page_class *classes_find(struct classes *classes, const struct page_address *address,
                                bool learn, bool repeat, int64_t now_us)
{
    struct walk walk = {classes, &classes->items[0], learn, repeat, now_us};
    struct candidate best[2] = {{.kind = 0}, {.kind = 0}};

    descend(&walk, HOST, span_of(address->host));
    if (*address->script != '\0')
        descend(&walk, SCRIPT, span_of(address->script));
    descend(&walk, METHOD, span_of(address->method));
    if (*address->query != '\0')
        descend_names(&walk, address->query, best);
    descend_path(&walk, address->path);
    /* An action has few values, and says more about the cost than a title does. */
    for (size_t i = 0; i < COUNT_OF(best) && best[i].kind != 0; i++)
        if (i == 0 || best[i].variety <= FEW_VALUES)
            descend(&walk, best[i].kind, best[i].value);
    return walk.at;
}

int64_t class_next_demand(const struct page_class *cls)
{
    return cls->demand + ONE_SLOT * class_cost_us(cls) / CLASSES_RECENT_US;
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
    if (cls->own.samples == 0 && cls->running > 0 && cls->requests > 2)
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

/* NOLINTEND(misc-no-recursion) */

int64_t classes_tick(struct classes *classes, int64_t ticks, int64_t now_us)
{
    int64_t kept = 1 << 16;

    for (; ticks > 0 && kept > 0; ticks--)
        kept = kept * (CLASSES_DECAY - 1) / CLASSES_DECAY;
    tick_below(classes, &classes->items[0], kept, now_us);
    return classes->items[0].demand_below;
}

const char *class_state(const struct page_class *cls)
{
    return cls->waiting_room > 0 ? "waits" : cls->flooded ? "flooded" : "open";
}

/* Adds as much as fits. */
static void append(char name[CLASS_NAME_SIZE], const char *mark, const char *word)
{
    const size_t length = strlen(name);

    snprintf(name + length, CLASS_NAME_SIZE - length, "%s%s", mark, word);
}

char *class_name(const struct page_class *cls, char name[CLASS_NAME_SIZE])
{
    const struct page_class *chain[DEPTH_MAX];
    const char *words[VALUE + PARAMS_KEPT] = {[HOST] = "*", [METHOD] = "*"};
    size_t depth = 0;
    size_t names = 0;

    for (; cls->parent != NULL; cls = cls->parent) {
        chain[depth++] = cls;
        words[(size_t)cls->kind] = cls->word;
    }
    snprintf(name, CLASS_NAME_SIZE, "%s %s%s", words[METHOD], words[HOST],
             words[SEGMENT] == NULL ? "/" : "");
    for (size_t i = depth; i-- > 0;)
        if (chain[i]->kind == SEGMENT)
            append(name, "/", chain[i]->word);
    for (size_t i = depth; i-- > 0;) {
        if (chain[i]->kind != NAME)
            continue;
        append(name, names == 0 ? "?" : "&", chain[i]->word);
        if (names < PARAMS_KEPT && strcmp(chain[i]->word, any_word.text) != 0)
            append(name, "=", words[VALUE + names] != NULL ? words[VALUE + names] : "*");
        names++;
    }
    if (words[SCRIPT] != NULL)
        append(name, " via ", words[SCRIPT]);
    return name;
}
