/* values_keys.c: the settings of [keys], and the `key` condition. */
#include "config.h"

#include "conf/loader.h"
#include "conf/values.h"

#define NEEDS_KEYS "needs file or store = redis in [keys], to say which keys exist"

/* The settings of a section come in any order, so this asks its text. */
static bool keys_are_in_redis(struct setting *setting)
{
    const struct ini_entry *store = section_entry(setting->section, "store");

    return store != NULL && span_is(span_of(setting_expand(setting, store->value)), "redis");
}

void parse_key_store(struct setting *setting)
{
    const struct conf *conf = setting->loader->conf;

    parse_word(setting);
    if (conf->key_store == KEY_STORE_REDIS && !conf->redis.enabled)
        setting_error(setting, NULL, "needs a [redis] section");
}

void parse_key_file(struct setting *setting)
{
    struct conf *conf = setting->loader->conf;
    const char *name = loader_strdup(setting->loader, setting->value);

    if (keys_are_in_redis(setting)) {
        report_warning(setting->loader->report, setting->place,
                       "file is not read with store = redis; copy its keys there with stintctl key "
                       "import, and remove this line");
        return;
    }
    parse_file(setting);
    if (conf->role != CONF_FOR_KEY_EDITOR)
        conf->keyring = setting_data_file(setting, DATA_KEYS, name)->keyring;
}

void parse_usage(struct setting *setting)
{
    const struct conf *conf = setting->loader->conf;

    parse_switch(setting);
    if (conf->usage && section_entry(setting->section, "file") == NULL &&
        !keys_are_in_redis(setting))
        setting_error(setting, NULL, NEEDS_KEYS);
    else if (conf->usage && !conf_shares_counts(conf))
        setting_error(setting, NULL,
                      "needs a [redis] section, or state in [stintd], to keep it in");
}

void parse_key_state(struct setting *setting)
{
    if (!conf_lists_keys(setting->loader->conf))
        setting_error(setting, NULL, NEEDS_KEYS);
    parse_word(setting);
    *(int *)setting->field += KEY_VALID;
}

void parse_answer_header(struct setting *setting)
{
    if (section_entry(setting->section, "file") == NULL && !keys_are_in_redis(setting))
        setting_error(setting, NULL, NEEDS_KEYS);
    else if (!text_made_of(setting->value, TEXT_LETTERS TEXT_DIGITS "-") ||
             !span_is((struct span){setting->value, min_size(span_of(setting->value).length, 2)},
                      "X-"))
        setting_error(setting, NULL, "is not the name of a header that starts with X-");
    parse_text(setting);
}
