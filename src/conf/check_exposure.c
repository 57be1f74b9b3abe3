/* check_exposure.c: warns about sockets and secrets that other users can reach. */
#include "config.h"

#include <string.h>

#include "base/exposure.h"
#include "conf/keyring.h"
#include "conf/loader.h"

static void warn_about_listener(struct loader *loader)
{
    const struct section *section = loader_section(loader, SECTION_STINTD);
    const struct endpoint *listen = &loader->conf->listen;

    for (size_t i = 0; i < listen->count; i++)
        if (exposed_address(&listen->addresses[i].storage))
            report_warning(loader->report, section_place(section, "listen"),
                           "listen: other hosts can reach %s, and whoever connects can run the "
                           "handlers; use a Unix socket or loopback, or let a firewall admit only "
                           "the web server",
                           listen->text);
    if ((loader->conf->listen_mode & S_IWOTH) != 0 && exposed_place(listen->host))
        report_warning(loader->report, section_place(section, "listen_mode"),
                       "listen_mode lets every user connect, and so run the handlers; use 0660, "
                       "and the web server's group as listen_group");
}

static void warn_about_written_secret(struct loader *loader, const struct section *section,
                                      const char *key)
{
    const struct ini_entry *entry = section_entry(section, key);

    if (entry != NULL && strstr(entry->value, "${") == NULL &&
        exposed_file(section->place.file, S_IROTH))
        report_warning(loader->report, section_place(section, key),
                       "every user can read this file, and so the %s; chmod o-r it, or use ${NAME}",
                       key);
}

static void warn_about_secrets(struct loader *loader)
{
    const struct conf *conf = loader->conf;
    const struct section *redis = loader_section(loader, SECTION_REDIS);

    warn_about_written_secret(loader, loader_section(loader, SECTION_STINTD), "secret");
    warn_about_written_secret(loader, redis, "password");
    warn_about_written_secret(loader, redis, "sentinel_password");
    if (conf->redis.tls_key != NULL && exposed_file(conf->redis.tls_key, S_IROTH))
        report_warning(loader->report, section_place(redis, "tls_key"),
                       "every user can read %s; chmod o-r it", conf->redis.tls_key);
    if (conf->keyring != NULL && keyring_has_plain_keys(conf->keyring) &&
        exposed_file(conf->key_file, S_IROTH))
        report_warning(loader->report, section_place(loader_section(loader, SECTION_KEYS), "file"),
                       "every user can read the keys in %s; chmod o-r it, or list them as "
                       "sha256:HEX",
                       conf->key_file);
}

void check_exposure(struct loader *loader)
{
    const struct ini_entry *user = section_entry(loader_section(loader, SECTION_STINTD), "user");

    loader->conf->allows_root = user != NULL && text_equal(user->value, "root");
    warn_about_listener(loader);
    warn_about_secrets(loader);
}
