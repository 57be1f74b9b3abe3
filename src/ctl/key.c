/* key.c: makes API keys, and lists and edits the key file. */
#include "config.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <event2/util.h>

#include "conf/ini.h"
#include "conf/items.h"
#include "ctl/commands.h"
#include "ctl/key_file.h"
#include "ctl/text_table.h"

#define KEY_BYTES 24
#define DIGEST_SHOWN 16
#define DIGEST_LEAST 8
#define NO_PLAN "-"

static bool has_name(const struct key_line *line, const char *name)
{
    return line->name != NULL && strcasecmp(line->name, name) == 0;
}

static const char *lower_copy(struct ctl *ctl, const char *text)
{
    return text_lower(ctl_must(arena_strdup(&ctl->arena, text)));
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
    if (!used)
        ctl_warn("the configuration does not mention the plan \"%s\", so it gets the plain rates",
                 plan);
}

/* As the key file spells it. */
static const char *take_new_name(struct ctl *ctl)
{
    const char *name = ctl->args[0];
    char *escaped = ctl_must(arena_alloc(&ctl->arena, 3 * strlen(name) + 1));
    char *to = escaped;

    for (const char *at = name; *at != '\0'; at++)
        to += snprintf(to, sizeof "%20", strchr(" ;#%", *at) != NULL ? "%%%02X" : "%c", *at);
    if (strchr("\"'=", *name) != NULL || strchr(name, ',') != NULL ||
        strlen(escaped) > KEYRING_NAME_LONGEST ||
        strcmp(name, ctl_printable(&ctl->arena, name)) != 0)
        ctl_misuse(ctl, "a name has 1 to 128 bytes of printable text and no comma, and does not "
                        "start with a quote or =");
    return escaped;
}

static enum ctl_status add(struct ctl *ctl, struct key_file *file)
{
    const char *written = take_new_name(ctl);
    const char *name = ctl->args[0];
    const char *plan = take_plan(ctl);
    uint8_t random[KEY_BYTES];
    char key[2 * KEY_BYTES + 1];
    char digest[DIGEST_WHOLE_TEXT_SIZE];
    struct key_line line;

    if (ctl->misused || !key_file_open(file, ctl, KEY_FILE_EDIT))
        return ctl->misused ? CTL_USAGE : CTL_FINDING;
    while (key_file_next(file, &line)) {
        if (has_name(&line, name) && ctl->count == 2 && !text_equal(plan, line.plan))
            return ctl_fail(ctl, "%s has %s%s, which all its keys share; change it with: key plan",
                            line.name, line.plan ? "the plan " : "no plan",
                            line.plan ? line.plan : "");
        if (has_name(&line, name) && plan == NULL && line.plan != NULL)
            plan = lower_copy(ctl, line.plan);
        key_file_write(file, line.whole);
    }
    if (evutil_secure_rng_init() != 0)
        return ctl_fail(ctl, "this system gives no random numbers");
    evutil_secure_rng_get_bytes(random, sizeof random);
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(key + 2 * i, sizeof "00", "%02x", random[i]);
    digest_whole_text(span_of(key), digest);
    key_file_append(file,
                    ctl_must(arena_printf(&ctl->arena, KEYRING_DIGEST_MARK "%s %s%s%s", digest,
                                          written, plan ? " " : "", plan ? plan : "")));
    if (!key_file_commit(file))
        return CTL_FINDING;

    json_text(&ctl->out, "key", key);
    json_text(&ctl->out, "name", name);
    json_text(&ctl->out, "plan", plan);
    json_text(&ctl->out, "digest", digest);
    ctl_say(ctl, "%s", key);
    if (!ctl->json)
        ctl_warn("that is the new key of %s. Only its digest is stored, so copy it now", name);
    warn_if_unused(ctl->conf, plan);
    return CTL_FINE;
}

static enum ctl_status list(struct ctl *ctl, struct key_file *file)
{
    static const char *const columns[] = {"name", "plan", "digest", "line", NULL};
    struct text_table table = {.ctl = ctl, .columns = columns};
    struct key_line line;

    if (!key_file_open(file, ctl, KEY_FILE_READ))
        return CTL_FINDING;
    while (key_file_next(file, &line)) {
        if (line.name == NULL)
            continue;
        if (!ctl->json)
            line.digest[DIGEST_SHOWN] = '\0';
        text_table_text(&table, line.name);
        text_table_text(&table, line.plan);
        text_table_text(&table, line.digest);
        text_table_number(&table, line.number);
    }
    text_table_print(&table, "keys", "There are no keys.");
    return CTL_FINE;
}

/* What was typed is not repeated, since it might be a key. */
static enum ctl_status commit(struct ctl *ctl, struct key_file *file, int64_t count,
                              const char *done, const char *sought)
{
    if (count == 0)
        return ctl_fail(ctl, "no key has that %s; see: key list", sought);
    if (!key_file_commit(file))
        return CTL_FINDING;
    json_number(&ctl->out, done, count);
    ctl_say(ctl, "%d key%s %s.", (int)count, count == 1 ? "" : "s", done);
    return CTL_FINE;
}

static enum ctl_status change_plan(struct ctl *ctl, struct key_file *file)
{
    const char *plan = take_plan(ctl);
    struct key_line line;
    int64_t count = 0;

    if (ctl->misused || !key_file_open(file, ctl, KEY_FILE_EDIT))
        return ctl->misused ? CTL_USAGE : CTL_FINDING;
    while (key_file_next(file, &line)) {
        if (!has_name(&line, ctl->args[0])) {
            key_file_write(file, line.whole);
            continue;
        }
        key_file_write(file, line.through_name);
        if (plan != NULL) {
            key_file_write(file, line.before_plan.length > 0 ? line.before_plan : span_of(" "));
            key_file_write(file, span_of(plan));
        }
        key_file_write(file, line.after_plan);
        count++;
    }
    if (count > 0)
        warn_if_unused(ctl->conf, plan);
    return commit(ctl, file, count, "changed", "name");
}

static bool has_digest(const struct key_line *line, const char *start)
{
    if (text_starts(start, KEYRING_DIGEST_MARK))
        start += strlen(KEYRING_DIGEST_MARK);
    return line->name != NULL && strlen(start) >= DIGEST_LEAST && text_starts(line->digest, start);
}

static enum ctl_status remove_keys(struct ctl *ctl, struct key_file *file)
{
    const char *wanted = lower_copy(ctl, ctl->args[0]);
    struct key_line line;
    int64_t by_name = 0;
    int64_t by_digest = 0;

    if (!key_file_open(file, ctl, KEY_FILE_REMOVE))
        return CTL_FINDING;
    while (key_file_next(file, &line)) {
        const bool named = has_name(&line, wanted);
        const bool digested = !named && has_digest(&line, wanted);
        by_name += named;
        by_digest += digested;
        if (named || digested)
            key_file_drop(file, &line);
        else
            key_file_write(file, line.whole);
    }
    if (by_digest > 1 || (by_digest > 0 && by_name > 0))
        return ctl_fail(ctl, "that could mean several keys; give more of the digest");
    return commit(ctl, file, by_name + by_digest, "removed", "name or digest");
}

static enum ctl_status run(struct ctl *ctl)
{
    static const struct action {
        const char *name;
        size_t least, most;
        enum ctl_status (*run)(struct ctl *, struct key_file *);
    } actions[] = {{"add", 1, 2, add},
                   {"list", 0, 0, list},
                   {"plan", 2, 2, change_plan},
                   {"remove", 1, 1, remove_keys}};

    for (const struct action *action = actions; action < actions + COUNT_OF(actions); action++) {
        if (ctl->count == 0 || strcmp(ctl->args[0], action->name) != 0)
            continue;
        ctl->args++;
        ctl->count--;
        if (!ctl_expect(ctl, action->least, action->most))
            return CTL_USAGE;
        struct key_file file = {.ctl = ctl};
        const enum ctl_status status = action->run(ctl, &file);
        key_file_close(&file);
        return status;
    }
    return ctl_misuse(ctl, "key needs add, list, plan or remove");
}

const struct command key_command = {
    "key", "add NAME [PLAN] | list | plan NAME PLAN | remove NAME|DIGEST",
    "make API keys, and edit the key file",
    "Gateways notice a change by themselves.\n\n"
    "  add NAME [PLAN]     make a key, print it once, and store its digest\n"
    "  list                each key's name, plan and digest\n"
    "  plan NAME PLAN      move all keys of the name to that plan; - is no plan\n"
    "  remove NAME|DIGEST  remove all keys of the name, or one by 8 or more digits of its digest\n",
    run};
