/* key.c: makes API keys, and lists and edits them, in the key file or in Redis. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include <event2/util.h>

#include "base/clock.h"
#include "base/units.h"
#include "conf/ini.h"
#include "ctl/commands.h"
#include "ctl/key_editor.h"
#include "ctl/text_table.h"

#define KEY_BYTES 24
#define DIGEST_SHOWN 16
#define DIGEST_LEAST 8
#define NO_PLAN "-"

static const char *lower_copy(struct ctl *ctl, const char *text)
{
    return text != NULL ? text_lower(ctl_must(arena_strdup(&ctl->arena, text))) : NULL;
}

/* In lower case; NULL for none. */
static const char *take_plan(struct ctl *ctl)
{
    if (ctl->count < 2 || strcmp(ctl->args[1], NO_PLAN) == 0)
        return NULL;
    if (!text_made_of(ctl->args[1], INI_NAME_CHARS))
        ctl_misuse(ctl, "a plan is named with letters, digits and _ - . alone");
    return lower_copy(ctl, ctl->args[1]);
}

static bool names_plan(const struct conditions *conditions, const char *plan)
{
    for (size_t i = 0; i < conditions->plans.count; i++)
        if (text_glob(conditions->plans.items[i], plan))
            return true;
    return false;
}

/* A mistyped plan would silently get the plain rates. */
static void warn_if_unused(const struct conf *conf, const char *plan)
{
    bool used = plan == NULL;

    for (size_t i = 0; !used && i < conf->limit_count; i++)
        used = limit_quota(&conf->limits[i], plan)->plan != NULL ||
               names_plan(&conf->limits[i].conditions, plan);
    for (size_t i = 0; !used && i < conf->match_count; i++)
        used = names_plan(&conf->matches[i].conditions, plan);
    for (size_t i = 0; !used && i < conf->handler_count; i++)
        used = names_plan(&conf->handlers[i].conditions, plan);
    for (size_t i = 0; !used && i < conf->block_count; i++)
        used = names_plan(&conf->blocks[i].conditions, plan);
    if (!used)
        ctl_warn("the configuration does not mention the plan \"%s\", so it gets the plain rates",
                 plan);
}

void listed_keys_add(struct ctl *ctl, struct listed_keys *keys, struct listed_key key)
{
    key.name = ctl_must(arena_strdup(&ctl->arena, key.name));
    key.plan = lower_copy(ctl, key.plan);
    key.digest = lower_copy(ctl, key.digest);
    keys->items = ctl_must(arena_grow(&ctl->arena, keys->items, keys->count, sizeof key));
    keys->items[keys->count++] = key;
}

bool key_shares_plan(struct ctl *ctl, struct listed_key *key, bool plan_given, const char *plan)
{
    if (plan_given && !text_equal(key->plan, plan)) {
        ctl_fail(ctl, "%s has %s%s, which all its keys share; change it with: key plan", key->name,
                 plan ? "the plan " : "no plan", plan ? plan : "");
        return false;
    }
    key->plan = lower_copy(ctl, plan);
    return true;
}

bool key_digest_starts(const char *digest, const char *start)
{
    if (text_starts(start, KEYRING_DIGEST_MARK))
        start += strlen(KEYRING_DIGEST_MARK);
    return strlen(start) >= DIGEST_LEAST && text_starts(digest, start);
}

bool key_choice_is_clear(struct ctl *ctl, int64_t by_name, int64_t by_digest)
{
    if (by_digest == 0 || by_digest + by_name == 1)
        return true;
    ctl_fail(ctl, "that could mean several keys; give more of the digest");
    return false;
}

/* NULL after a mistake in the arguments or the configuration. */
static const struct key_editor *load_editor(struct ctl *ctl)
{
    if (ctl->misused || !ctl_load_for(ctl, CONF_FOR_KEY_EDITOR))
        return NULL;
    return ctl->conf->key_store == KEY_STORE_REDIS ? &key_editor_redis : &key_editor_file;
}

static enum ctl_status failure(const struct ctl *ctl)
{
    return ctl->misused ? CTL_USAGE : CTL_FINDING;
}

/* It must fit the key file, which writes some characters as three. */
static const char *take_new_name(struct ctl *ctl)
{
    const char *name = ctl->args[0];
    size_t length = 0;

    for (const char *at = name; *at != '\0'; at++)
        length += strchr(" ;#%", *at) != NULL ? strlen("%20") : 1;
    if (strchr("\"'=", *name) != NULL || strchr(name, ',') != NULL ||
        length > KEYRING_NAME_LONGEST || strcmp(name, ctl_printable(&ctl->arena, name)) != 0)
        ctl_misuse(ctl, "a name has 1 to 128 bytes of printable text and no comma, and does not "
                        "start with a quote or =");
    return name;
}

/* In whole seconds; 0 for none. */
static int64_t take_expiry(struct ctl *ctl)
{
    const char *text = ctl_take_option(ctl, "--expires");
    const int64_t now_ms = clock_wall_ms();
    int64_t ms = 0;

    if (text == NULL)
        return 0;
    if (units_duration(text, &ms) && ms > 0)
        ms = divide_up(min64(now_ms + ms, KEYRING_EXPIRY_MAX_S * SECOND_MS), SECOND_MS) * SECOND_MS;
    else if (!units_date(text, &ms))
        ctl_misuse(ctl, "--expires takes a duration such as 30days, or a date in UTC such as "
                        "2027-01-31 or 2027-01-31T12:00");
    if (ms <= now_ms && !ctl->misused)
        ctl_misuse(ctl, "--expires is in the past; a date alone means the start of that day, UTC");
    return ms;
}

static void tell_new_key(struct ctl *ctl, const char *secret, const struct listed_key *key)
{
    char time[UNITS_TEXT_SIZE];

    json_text(&ctl->out, "key", secret);
    json_text(&ctl->out, "name", key->name);
    json_text(&ctl->out, "plan", key->plan);
    json_text(&ctl->out, "digest", key->digest);
    if (key->expires_ms != 0)
        json_number(&ctl->out, "expires", key->expires_ms / SECOND_MS);
    else
        json_text(&ctl->out, "expires", NULL);
    ctl_say(ctl, "%s", secret);
    if (!ctl->json)
        ctl_warn("that is the new key of %s%s%s. Only its digest is stored, so copy it now",
                 key->name, key->expires_ms != 0 ? ", until " : "",
                 key->expires_ms != 0 ? units_format_time(key->expires_ms, time) : "");
    warn_if_unused(ctl->conf, key->plan);
}

static enum ctl_status add(struct ctl *ctl)
{
    uint8_t random[KEY_BYTES];
    char secret[2 * KEY_BYTES + 1];
    char digest[DIGEST_WHOLE_TEXT_SIZE];
    struct listed_key key = {.digest = digest, .expires_ms = take_expiry(ctl)};

    if (!ctl_expect(ctl, 1, 2))
        return CTL_USAGE;
    key.name = take_new_name(ctl);
    key.plan = take_plan(ctl);
    const struct key_editor *editor = load_editor(ctl);
    if (editor == NULL)
        return failure(ctl);
    if (evutil_secure_rng_init() != 0)
        return ctl_fail(ctl, "this system gives no random numbers");
    evutil_secure_rng_get_bytes(random, sizeof random);
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(secret + 2 * i, sizeof "00", "%02x", random[i]);
    digest_whole_text(span_of(secret), digest);
    if (!editor->add(ctl, &key, ctl->count == 2))
        return CTL_FINDING;
    tell_new_key(ctl, secret, &key);
    return CTL_FINE;
}

static enum ctl_status list(struct ctl *ctl)
{
    const struct key_editor *editor = ctl_expect(ctl, 0, 0) ? load_editor(ctl) : NULL;
    const char *columns[] = {"name", "plan", "digest", "line", "expires:", NULL};
    struct text_table table = {.ctl = ctl, .columns = columns};
    struct listed_keys keys = {NULL, 0};

    if (editor == NULL || !editor->list(ctl, &keys))
        return failure(ctl);
    if (editor == &key_editor_redis)
        columns[3] = "line:";
    for (size_t i = 0; i < keys.count; i++)
        if (keys.items[i].expires_ms != 0)
            columns[4] = "expires";
    for (size_t i = 0; i < keys.count; i++) {
        const struct listed_key *key = &keys.items[i];
        text_table_text(&table, key->name);
        text_table_text(&table, key->plan);
        text_table_text(&table, ctl->json
                                    ? key->digest
                                    : ctl_must(arena_copy(&ctl->arena, key->digest, DIGEST_SHOWN)));
        if (key->line > 0)
            text_table_number(&table, key->line);
        else
            text_table_text(&table, NULL);
        if (key->expires_ms != 0)
            text_table_time(&table, key->expires_ms);
        else
            text_table_text(&table, NULL);
    }
    text_table_print(&table, "keys", "There are no keys.");
    return CTL_FINE;
}

static enum ctl_status tell_count(struct ctl *ctl, int64_t count, const char *done)
{
    json_number(&ctl->out, done, count);
    ctl_say(ctl, "%" PRId64 " key%s %s.", count, count == 1 ? "" : "s", done);
    return CTL_FINE;
}

static enum ctl_status change_plan(struct ctl *ctl)
{
    const char *plan = ctl_expect(ctl, 2, 2) ? take_plan(ctl) : NULL;
    const struct key_editor *editor = load_editor(ctl);
    int64_t count = 0;

    if (editor == NULL || !editor->set_plan(ctl, ctl->args[0], plan, &count))
        return failure(ctl);
    if (count == 0)
        return ctl_fail(ctl, "no key has that name; see: key list");
    warn_if_unused(ctl->conf, plan);
    return tell_count(ctl, count, "changed");
}

static enum ctl_status remove_keys(struct ctl *ctl)
{
    const struct key_editor *editor = ctl_expect(ctl, 1, 1) ? load_editor(ctl) : NULL;
    int64_t count = 0;

    if (editor == NULL || !editor->remove(ctl, lower_copy(ctl, ctl->args[0]), &count))
        return failure(ctl);
    /* What was typed is not repeated, since it might be a key. */
    return count == 0 ? ctl_fail(ctl, "no key has that name or digest; see: key list")
                      : tell_count(ctl, count, "removed");
}

static enum ctl_status import(struct ctl *ctl)
{
    const struct key_editor *editor = ctl_expect(ctl, 1, 1) ? load_editor(ctl) : NULL;
    int64_t count = 0;

    if (editor != NULL && !ctl->conf->redis.enabled)
        return ctl_fail(ctl, "%s has no [redis] section to import into", ctl->path);
    if (editor == NULL || !key_editor_import(ctl, ctl->args[0], &count))
        return failure(ctl);
    if (editor != &key_editor_redis)
        ctl_warn("gateways use these keys once [keys] has store = redis in place of file");
    return tell_count(ctl, count, "imported");
}

static enum ctl_status run(struct ctl *ctl)
{
    static const struct action {
        const char *name;
        enum ctl_status (*run)(struct ctl *);
    } actions[] = {{"add", add},
                   {"list", list},
                   {"plan", change_plan},
                   {"remove", remove_keys},
                   {"import", import}};

    for (const struct action *action = actions; action < actions + COUNT_OF(actions); action++) {
        if (ctl->count == 0 || strcmp(ctl->args[0], action->name) != 0)
            continue;
        ctl->args++;
        ctl->count--;
        return action->run(ctl);
    }
    return ctl_misuse(ctl, "key needs add, list, plan, remove or import");
}

const struct command key_command = {
    "key",
    "add NAME [PLAN] [--expires WHEN] | list | plan NAME PLAN | remove NAME|DIGEST | import FILE",
    "make API keys, and edit them in the key file or in Redis",
    "Gateways notice a change by themselves.\n\n"
    "  add NAME [PLAN]     make a key, print it once, and store its digest\n"
    "  --expires WHEN      after a duration such as 30days, or at a date such as 2027-01-31, UTC\n"
    "  list                each key's name, plan, digest and expiry\n"
    "  plan NAME PLAN      move all keys of the name to that plan; - is no plan\n"
    "  remove NAME|DIGEST  remove all keys of the name, or one by 8 or more digits of its digest\n"
    "  import FILE         copy the keys of a key file into Redis\n",
    run};
