/* check_redis.c: completes the settings of Redis or the state file, and finds their mistakes. */
#include "config.h"

#include <stdio.h>

#include "base/tls.h"
#include "conf/loader.h"

static bool has(const struct section *section, const char *key)
{
    return section_entry(section, key) != NULL;
}

static void check_needs(struct loader *loader, const struct section *section, const char *key,
                        const char *needed)
{
    if (has(section, key) && !has(section, needed))
        report_error(loader->report, section_place(section, key), "%s needs %s", key, needed);
}

static void check_servers(struct loader *loader, const struct section *section)
{
    const int ways = has(section, "server") + has(section, "sentinels") + has(section, "cluster");

    if (ways > 1)
        report_error(loader->report, section->place,
                     "needs exactly one of server, sentinels and cluster");
    else if (ways == 0 && !section->faulty)
        report_error(loader->report, section->place,
                     "needs server, sentinels or cluster; without a [redis] section, stintd counts "
                     "in its own memory");
    check_needs(loader, section, "sentinels", "master");
    check_needs(loader, section, "master", "sentinels");
    check_needs(loader, section, "sentinel_password", "sentinels");
    check_needs(loader, section, "sentinel_username", "sentinel_password");
    check_needs(loader, section, "username", "password");
    if (has(section, "cluster") && loader->conf->redis.database != 0)
        report_error(loader->report, section_place(section, "database"),
                     "a cluster has only database 0; use prefix to keep sites apart");
}

static void load_tls(struct loader *loader, const struct section *section)
{
    static const char *const keys[] = {"tls_ca", "tls_cert", "tls_key", "tls_name"};
    struct redis_conf *redis = &loader->conf->redis;
    const char *const files[] = {redis->tls_ca, redis->tls_cert, redis->tls_key};
    char problem[TLS_PROBLEM_SIZE];

    for (size_t i = 0; !redis->tls && i < COUNT_OF(keys); i++)
        check_unused(loader, section, keys[i], "without tls = yes");
    if (!redis->tls)
        return;
    check_needs(loader, section, "tls_cert", "tls_key");
    check_needs(loader, section, "tls_key", "tls_cert");
    if (has(section, "tls_cert") != has(section, "tls_key"))
        return;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] != NULL)
            loader_note_file(loader, files[i], stamp_of(files[i]));
    redis->tls_context = tls_new(redis->tls_ca, redis->tls_cert, redis->tls_key, problem);
    if (redis->tls_context == NULL)
        report_error(loader->report, section_place(section, "tls"), "tls: %s", problem);
    else if (has(section, "server") && redis->server.port == 0)
        report_error(loader->report, section_place(section, "tls"),
                     "tls needs a server with a port; Redis has no TLS on a Unix socket");
}

void check_redis(struct loader *loader, const struct section *section)
{
    struct conf *conf = loader->conf;

    check_servers(loader, section);
    if (section->faulty)
        return;
    load_tls(loader, section);
    if (conf->role != CONF_FOR_ONESHOT || conf->redis.on_failure != ON_FAILURE_LOCAL)
        return;
    conf->redis.on_failure = ON_FAILURE_ALLOW;
    if (has(section, "on_failure"))
        report_error(loader->report, section_place(section, "on_failure"),
                     "on_failure = local needs the daemon, since stint.fcgi's processes share no "
                     "memory; use allow or deny");
}

void check_state(struct loader *loader, const struct section *section)
{
    struct conf *conf = loader->conf;

#ifndef HAVE_LMDB
    report_error(
        loader->report, section_place(section, "state"),
        "state needs LMDB, which this build lacks; install liblmdb-dev (Debian, Ubuntu) or "
        "lmdb-devel (Fedora, RHEL), and build again");
#endif
    if (conf->redis.enabled)
        check_unused(loader, section, "state", "with [redis], which holds the counts");
    else if (conf->memory < (int64_t)MIB && !section->faulty)
        report_error(loader->report, section_place(section, "memory"),
                     "memory is the size of the state file, and must be at least 1M for that");
    else if (conf->role == CONF_FOR_ONESHOT)
        conf->redis.on_failure = ON_FAILURE_ALLOW;
}
