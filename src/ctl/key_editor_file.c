/* key_editor_file.c: edits the key file, and keeps its comments and spacing. */
#include "config.h"

#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "ctl/key_editor.h"
#include "ctl/key_file.h"

static bool has_name(const struct key_line *line, const char *name)
{
    return line->name != NULL && strcasecmp(line->name, name) == 0;
}

static bool close_file(struct key_file *file, bool well)
{
    key_file_close(file);
    return well;
}

static const char *line_for(struct ctl *ctl, const struct listed_key *key)
{
    char name[3 * KEYRING_NAME_LONGEST + 1] = "";
    char expiry[sizeof " " KEYRING_EXPIRY_MARK + UNITS_TEXT_SIZE] = "";
    char time[UNITS_TEXT_SIZE];
    char *to = name;

    for (const char *at = key->name; *at != '\0'; at++)
        to += snprintf(to, sizeof "%20", strchr(" ;#%", *at) != NULL ? "%%%02X" : "%c", *at);
    if (key->expires_ms != 0)
        snprintf(expiry, sizeof expiry, " " KEYRING_EXPIRY_MARK "%.10sT%.8sZ",
                 units_format_time(key->expires_ms, time), time + strlen("2026-01-31 "));
    return ctl_must(arena_printf(&ctl->arena, KEYRING_DIGEST_MARK "%s %s%s%s%s", key->digest, name,
                                 key->plan ? " " : "", key->plan ? key->plan : "", expiry));
}

static bool add(struct ctl *ctl, struct listed_key *key, bool plan_given)
{
    struct key_file file = {.ctl = ctl};
    struct key_line line;
    bool well = key_file_open(&file, ctl->conf->key_file, KEY_FILE_EDIT);

    while (well && key_file_next(&file, &line)) {
        well = !has_name(&line, key->name) || key_shares_plan(ctl, key, plan_given, line.plan);
        key_file_write(&file, line.whole);
    }
    if (well)
        key_file_append(&file, line_for(ctl, key));
    return close_file(&file, well && key_file_commit(&file));
}

static bool list(struct ctl *ctl, struct listed_keys *keys)
{
    struct key_file file = {.ctl = ctl};
    struct key_line line;
    const bool well = key_file_open(&file, ctl->conf->key_file, KEY_FILE_READ);

    while (well && key_file_next(&file, &line))
        if (line.name != NULL)
            listed_keys_add(ctl, keys,
                            (struct listed_key){line.name, line.plan, line.digest, line.expires_ms,
                                                line.number});
    return close_file(&file, well);
}

static bool set_plan(struct ctl *ctl, const char *name, const char *plan, int64_t *count)
{
    struct key_file file = {.ctl = ctl};
    struct key_line line;
    const bool well = key_file_open(&file, ctl->conf->key_file, KEY_FILE_EDIT);

    while (well && key_file_next(&file, &line)) {
        if (!has_name(&line, name)) {
            key_file_write(&file, line.whole);
            continue;
        }
        key_file_write(&file, line.through_name);
        if (plan != NULL) {
            key_file_write(&file, line.before_plan.length > 0 ? line.before_plan : span_of(" "));
            key_file_write(&file, span_of(plan));
        }
        key_file_write(&file, line.after_plan);
        ++*count;
    }
    return close_file(&file, well && (*count == 0 || key_file_commit(&file)));
}

static bool remove_keys(struct ctl *ctl, const char *wanted, int64_t *count)
{
    struct key_file file = {.ctl = ctl};
    struct key_line line;
    int64_t by_digest = 0;
    const bool well = key_file_open(&file, ctl->conf->key_file, KEY_FILE_REMOVE);

    while (well && key_file_next(&file, &line)) {
        const bool named = has_name(&line, wanted);
        if (named || (line.name != NULL && key_digest_starts(line.digest, wanted))) {
            ++*count;
            by_digest += !named;
            key_file_drop(&file, &line);
        } else {
            key_file_write(&file, line.whole);
        }
    }
    return close_file(&file, well && key_choice_is_clear(ctl, *count - by_digest, by_digest) &&
                                 (*count == 0 || key_file_commit(&file)));
}

const struct key_editor key_editor_file = {add, list, set_plan, remove_keys};
