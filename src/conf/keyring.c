#include "config.h"

#include "conf/keyring.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/table.h"
#include "base/units.h"
#include "conf/ini.h"
#include "conf/items.h"

#define KEYS_MAX ((size_t)1000000)
#define USUAL_NAME_SIZE 16

struct holder {
    struct table_entry entry;
    struct key_holder public;
    int line;
};

struct key {
    struct table_entry entry;
    const struct holder *holder;
    int64_t expires_ms;
    int line;
    char digest[DIGEST_TEXT_SIZE];
};

struct revocation {
    struct revocation *next;
    char digest[DIGEST_TEXT_SIZE];
};

struct keyring {
    struct arena arena;
    struct table keys, holders, plans;
    struct revocation *revocations;
    bool has_plain_keys;
};

struct keyring *keyring_new(int64_t file_size)
{
    const size_t expected = (size_t)min64(file_size / 16, (int64_t)KEYS_MAX);
    struct keyring *keyring = calloc(1, sizeof *keyring);

    if (keyring != NULL && table_init(&keyring->keys, expected) &&
        table_init(&keyring->holders, expected) && table_init(&keyring->plans, expected / 16))
        return keyring;
    keyring_free(keyring);
    return NULL;
}

void keyring_swap(struct keyring *a, struct keyring *b)
{
    const struct keyring was_a = *a;

    *a = *b;
    *b = was_a;
}

void keyring_free(struct keyring *keyring)
{
    if (keyring == NULL)
        return;
    table_free(&keyring->keys);
    table_free(&keyring->holders);
    table_free(&keyring->plans);
    arena_free(&keyring->arena);
    free(keyring);
}

static bool is_plain(const char *key)
{
    return strncasecmp(key, KEYRING_DIGEST_MARK, strlen(KEYRING_DIGEST_MARK)) != 0;
}

const char *keyring_digest(char *key, char digest[DIGEST_WHOLE_TEXT_SIZE])
{
    if (is_plain(key)) {
        digest_whole_text(span_of(items_unescape(key)), digest);
        return NULL;
    }
    const char *hex = text_lower(key) + strlen(KEYRING_DIGEST_MARK);
    if (strlen(hex) != 2 * DIGEST_SIZE || !text_made_of(hex, TEXT_DIGITS "abcdef"))
        return "sha256: must be followed by 64 hex digits";
    memcpy(digest, hex, DIGEST_WHOLE_TEXT_SIZE);
    return NULL;
}

const char *keyring_expiry_in(const char *field)
{
    const size_t length = strlen(KEYRING_EXPIRY_MARK);
    return field != NULL && strncasecmp(field, KEYRING_EXPIRY_MARK, length) == 0 ? field + length
                                                                                 : NULL;
}

bool keyring_name_is_usable(const char *name)
{
    size_t length = 0;

    while (name[length] != '\0' && !iscntrl((unsigned char)name[length]))
        length++;
    return length > 0 && length <= KEYRING_NAME_LONGEST && name[length] == '\0';
}

char *keyring_id(const char *name, char id[KEYRING_ID_SIZE])
{
    char *start = id;

    for (; *name != '\0'; name++) {
        if (strchr(INI_NAME_CHARS "@+", *name) != NULL)
            *id++ = *name;
        else
            id += snprintf(id, sizeof "%xx", "%%%02x", (unsigned char)*name);
    }
    *id = '\0';
    return text_lower(start);
}

static const char *shared_plan(struct keyring *keyring, const char *plan)
{
    struct table_entry *entry = table_find(&keyring->plans, plan);
    if (entry != NULL)
        return entry->key;
    entry = arena_alloc(&keyring->arena, sizeof *entry);
    plan = arena_strdup(&keyring->arena, plan);
    if (entry != NULL && plan != NULL)
        table_add(&keyring->plans, entry, plan);
    return plan;
}

static const struct holder *holder_named(struct keyring *keyring, const char *name,
                                         const char *plan, int line)
{
    char id[KEYRING_ID_SIZE];
    struct table_entry *entry = table_find(&keyring->holders, keyring_id(name, id));

    if (entry != NULL)
        return CONTAINER_OF(entry, struct holder, entry);

    struct holder *holder = arena_alloc(&keyring->arena, sizeof *holder);
    if (holder == NULL)
        return NULL;
    holder->line = line;
    holder->public.id = arena_strdup(&keyring->arena, id);
    holder->public.name =
        strcmp(name, id) == 0 ? holder->public.id : arena_strdup(&keyring->arena, name);
    holder->public.plan = plan != NULL ? shared_plan(keyring, plan) : NULL;
    if (keyring->arena.failed)
        return NULL;
    table_add(&keyring->holders, &holder->entry, holder->public.id);
    return holder;
}

/* A curly quote or an invisible space would make a key that no client ever sends. */
static bool is_plain_ascii(const char *text)
{
    while (isgraph((unsigned char)*text))
        text++;
    return *text == '\0';
}

static const char *judge_fields(const char *key, const char *name, const char *plan,
                                const char *extra)
{
    if (name == NULL)
        return "the line needs KEY NAME [PLAN], separated by spaces";
    if (extra != NULL)
        return "the line has more than KEY NAME PLAN expires=DATE; write a space in a name as %20";
    if (strchr("\"'", *key) != NULL || strchr("\"'", *name) != NULL)
        return "the line has quotes, which could be part of the key or name; remove them";
    if (strpbrk(key, ",;") != NULL)
        return "the key has a comma or ; in it; separate fields with a space, or give such a key "
               "as sha256:HEX";
    if (!is_plain_ascii(key))
        return "the key has a character that is not printable ASCII; remove it, or give the key "
               "as sha256:HEX";
    if (strcasecmp(key, "key") == 0 && strcasecmp(name, "name") == 0)
        return "the line looks like a heading; start it with #";
    if (strcmp(name, "=") == 0 || strpbrk(name, "#;,") != NULL)
        return "the name has = # ; or a comma; separate fields and comments with a space";
    if (strlen(name) > KEYRING_NAME_LONGEST)
        return "the name is longer than 128 bytes";
    if (plan != NULL && !text_made_of(plan, INI_NAME_CHARS))
        return "a plan is named with letters, digits and _ - . alone";
    return NULL;
}

/* No message repeats any part of the line, since a key could stand in any field. */
static void read_line(struct keyring *keyring, char *text, struct place place,
                      struct report *report)
{
    char *rest = lines_without_comment(text);
    char *secret = items_next(&rest, false);
    char *name = items_next(&rest, false);
    char *third = items_next(&rest, false);
    const char *plan = keyring_expiry_in(third) == NULL ? text_lower(third) : NULL;
    const char *last = plan != NULL ? items_next(&rest, false) : third;
    const char *expiry = keyring_expiry_in(last);
    int64_t expires_ms = 0;
    char digest[DIGEST_WHOLE_TEXT_SIZE];

    if (secret == NULL)
        return;
    keyring->has_plain_keys |= is_plain(secret);
    const char *problem =
        judge_fields(secret, name, plan, expiry != NULL ? items_next(&rest, false) : last);
    if (problem == NULL && expiry != NULL && (!units_date(expiry, &expires_ms) || expires_ms == 0))
        problem = "expires= takes a date in UTC, such as 2027-01-31 or 2027-01-31T12:00";
    if (problem == NULL)
        problem = keyring_digest(secret, digest);
    if (problem != NULL) {
        report_error(report, place, "%s", problem);
        return;
    }
    digest[DIGEST_TEXT_SIZE - 1] = '\0';
    const struct table_entry *twin = table_find(&keyring->keys, digest);
    const struct holder *holder = holder_named(keyring, items_unescape(name), plan, place.line);
    struct key *key = arena_alloc(&keyring->arena, sizeof *key);
    if (holder == NULL || key == NULL) {
        report_error(report, place, "%s", strerror(ENOMEM));
    } else if (twin != NULL) {
        report_error(report, place, "repeated key; the first is on line %d",
                     ((const struct key *)twin)->line);
    } else if (!text_equal(holder->public.plan, plan)) {
        report_error(report, place, "this name has another plan on line %d", holder->line);
    } else {
        key->holder = holder;
        key->expires_ms = expires_ms;
        key->line = place.line;
        table_add(&keyring->keys, &key->entry, memcpy(key->digest, digest, DIGEST_TEXT_SIZE));
    }
}

static void note_revocation(struct keyring *keyring, const char *digest)
{
    struct revocation *revocation = arena_alloc(&keyring->arena, sizeof *revocation);

    if (revocation == NULL)
        return;
    snprintf(revocation->digest, sizeof revocation->digest, "%s", digest);
    revocation->next = keyring->revocations;
    keyring->revocations = revocation;
}

static size_t count_lines(struct span text)
{
    size_t count = 1;

    for (size_t i = 0; i < text.length; i++)
        count += text.text[i] == '\n';
    return count;
}

void keyring_read(struct keyring *keyring, struct span text, const char *path,
                  struct report *report)
{
    const size_t most_keys = min_size(count_lines(text), KEYS_MAX);
    struct lines lines;

    arena_reserve(&keyring->arena,
                  most_keys * (sizeof(struct key) + sizeof(struct holder) + USUAL_NAME_SIZE));
    lines_of_text(&lines, text);
    while (!report_has_enough(report) && lines_next(&lines)) {
        const struct place place = {path, lines.number, NULL};
        if (lines.problem != NULL)
            report_error(report, place, "%s", lines.problem);
        if (text_starts(lines.text, KEYRING_REVOKED_MARK))
            note_revocation(keyring, lines.text + strlen(KEYRING_REVOKED_MARK));
        read_line(keyring, lines.text, place, report);
        if (keyring->keys.count > KEYS_MAX) {
            report_error(report, place, "the file has more than 1000000 keys");
            break;
        }
    }
}

void keyring_apply_revocations(struct keyring *keyring, const struct keyring *newer)
{
    for (const struct revocation *at = newer->revocations; at != NULL; at = at->next) {
        struct table_entry *key = table_find(&keyring->keys, at->digest);
        if (key != NULL && table_find(&newer->keys, at->digest) == NULL)
            table_remove(&keyring->keys, key);
    }
}

const struct key_holder *keyring_find(const struct keyring *keyring, const char *digest,
                                      int64_t *expires_ms)
{
    const struct key *key = (const struct key *)table_find(&keyring->keys, digest);

    *expires_ms = key != NULL ? key->expires_ms : 0;
    return key != NULL ? &key->holder->public : NULL;
}

const struct key_holder *keyring_holder(const struct keyring *keyring, const char *name)
{
    char id[KEYRING_ID_SIZE];

    snprintf(id, sizeof id, "%s", name);
    const struct table_entry *entry = table_find(&keyring->holders, text_lower(id));
    if (entry == NULL && strlen(name) <= KEYRING_NAME_LONGEST)
        entry = table_find(&keyring->holders, keyring_id(name, id));
    return entry != NULL ? &((const struct holder *)entry)->public : NULL;
}

bool keyring_has_plan(const struct keyring *keyring, const char *plan)
{
    return table_find(&keyring->plans, plan) != NULL;
}

bool keyring_has_plain_keys(const struct keyring *keyring)
{
    return keyring->has_plain_keys;
}

size_t keyring_count(const struct keyring *keyring)
{
    return keyring->keys.count;
}
