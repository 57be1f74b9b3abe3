/* conf.h: a checked configuration. Start-up, -t and reload all get it from conf_load.
 * Nothing in it changes afterwards, except the contents of its key file and address files. */
#ifndef STINTD_CONF_CONF_H
#define STINTD_CONF_CONF_H

#include "base/endpoint.h"
#include "base/lines.h"
#include "base/netset.h"
#include "conf/page.h"
#include "conf/rate.h"
#include "conf/report.h"

#define CONF_DEFAULT_PATH SYSCONFDIR "/stintd/stintd.ini"

/* The order of each of these is that of its words in the option table. */
enum algorithm { FIXED_WINDOW, SLIDING_LOG, SLIDING_COUNTER, TOKEN_BUCKET, LEAKY_BUCKET };
enum { ALGORITHMS = LEAKY_BUCKET + 1 };
enum align { ALIGN_FIRST, ALIGN_CLOCK };
enum mode { MODE_ENFORCE, MODE_WATCH };
enum count { COUNT_REQUESTS, COUNT_STATUS, COUNT_TIME };
enum visitor { VISITOR_ANY, VISITOR_NEW, VISITOR_KNOWN };
enum handler_kind { HANDLER_FASTCGI, HANDLER_CGI, HANDLER_CGI_ROOT, HANDLER_BUILTIN };
enum key_state { KEY_ANY, KEY_VALID, KEY_INVALID };
enum key_store { KEY_STORE_FILE, KEY_STORE_REDIS };
enum builtin { BUILTIN_NONE, BUILTIN_METRICS, BUILTIN_QUOTA, BUILTIN_STATUS };
enum dialect { DIALECT_X_RATELIMIT, DIALECT_IETF_06, DIALECT_IETF_10, DIALECT_NONE };
enum log_format { LOG_AS_TEXT, LOG_AS_JSON };
enum on_failure { ON_FAILURE_LOCAL, ON_FAILURE_ALLOW, ON_FAILURE_DENY };

extern const char *const algorithm_names[];
extern const char *const on_failure_names[];

struct strings {
    const char **items;
    size_t count;
};

/* NAME or NAME=VALUE: a condition on a parameter, header or variable, or an item of `env`. */
struct term {
    const char *name;         /* for a header, its CGI variable */
    const char *value;        /* NULL if any will do */
    const char *folded_value; /* in lower case */
    bool repeats_name;        /* of the term before it */
};

struct terms {
    struct term *items;
    size_t count;
};

struct match_list {
    const struct match **items;
    size_t count;
};

struct conditions {
    struct strings paths, hosts, methods, plans, bodies;
    struct netset ips;
    struct terms params, headers, vars;
    struct match_list when, unless;
    int visitor, key;
    const struct site *site; /* whose conditions must hold too, or NULL */
};

/* Each kind of named section starts with these two members. */
struct match {
    const char *name;
    struct conditions conditions;
};

/* The sections that it includes are named NAME.RULE, and stand in the usual lists. */
struct site {
    const char *name;
    struct conditions conditions;
    const struct match *match; /* the same conditions, in the configuration's `matches` */
    struct page refusal_page;  /* empty if it has none */
};

/* Something read from a request: a word of `per` or of `from`. */
struct source {
    enum source_kind {
        SOURCE_IP,
        SOURCE_KEY,
        SOURCE_USER,
        SOURCE_PATH,
        SOURCE_HOST,
        SOURCE_ALL,
        SOURCE_BEARER,
        SOURCE_HEADER,
        SOURCE_COOKIE,
        SOURCE_PARAM,
        SOURCE_VAR
    } kind;
    const char *word; /* "header:x-api-key" */
    const char *name; /* what to look up: "HTTP_X_API_KEY" */
    int v4_bits, v6_bits;
};

struct sources {
    struct source *items;
    size_t count;
};

/* What a limit allows one plan. No rates: unlimited. */
struct quota {
    const char *plan;
    struct rates rates;
    bool has_rates;
    int64_t burst; /* 0: as much as the rate */
    bool burst_is_time;
    int64_t running;      /* the plan's own cap, or 0 for the limit's */
    struct rate ban_rate; /* the first rate, over the length of a ban */
};

struct cost {
    const struct match *match;
    int64_t units;
};

#define STATUS_END 600

struct limit {
    const char *name;
    struct conditions conditions;
    size_t number; /* its place in the configuration's `limits` */
    struct quota usual;
    struct quota *plans;
    size_t plan_count;
    struct sources per;
    int algorithm, align, mode;
    int64_t cost;
    struct cost *costs;
    size_t cost_count;
    int64_t least_cost; /* of those above 0 */
    int64_t running, queue, wait_ms, status;
    int count;
    uint8_t statuses[STATUS_END / 8]; /* a bit for each that `count = status` charges */
    struct strings login_cookies;     /* globs; an answer that sets one is not charged */
    int64_t warn_percent;             /* or 0 */
    int64_t ban_ms;
    /* A ban is counted as a fixed window that is used up at once; this is its limit, or NULL. */
    struct limit *ban;
};

struct handler {
    const char *name;
    struct conditions conditions;
    enum handler_kind kind;
    struct endpoint fastcgi;
    const char *cgi, *cgi_root;
    int builtin;
    const char *mount; /* without a final slash, so the root is "" */
    struct terms env;
    int64_t timeout_ms, max_time_ms, keepalive, processes;
};

struct block {
    const char *name;
    struct conditions conditions;
    int64_t status;
    const char *message; /* or NULL */
    int mode;
};

struct shield_conf {
    const char *name;
    struct conditions conditions;
    int64_t running; /* 0: learnt */
    struct strings login_cookies;
    struct netset welcome;
    int mode;
};

/* Names an application's login cookie for every shield, and turns none on. */
struct login_conf {
    const char *name;
    struct conditions conditions;
    struct strings cookies;
};

#define SEEDS_MAX 16

struct endpoints {
    struct endpoint *items;
    size_t count;
};

struct redis_conf {
    bool enabled;
    struct endpoint server;
    struct endpoints sentinels, cluster;
    const char *master, *sentinel_username, *sentinel_password;
    const char *username, *password, *prefix;
    int64_t database, timeout_ms;
    int on_failure;
    bool tls;
    const char *tls_ca, *tls_cert, *tls_key, *tls_name;
    struct tls *tls_context;
};

struct conf_file {
    const char *path;
    struct stamp stamp;
};

/* stint.fcgi serves one request at a time, in processes that share nothing. An editor of the
 * key file gets the daemon's configuration without `keyring`, since the file may not exist yet.
 * That editor and the rest of stintctl may lack the variables of secrets: see `lacking`. */
enum conf_role { CONF_FOR_DAEMON, CONF_FOR_ONESHOT, CONF_FOR_KEY_EDITOR, CONF_FOR_CTL };

struct conf {
    enum conf_role role;
    struct endpoint listen;
    struct endpoint control; /* not set if there is neither it nor a default */
    bool control_given;
    int64_t listen_mode;
    const char *listen_group, *user, *pid_file, *log;
    bool allows_root; /* the file says user = root, which is all that stint.fcgi takes from it */
    bool trusts_unix; /* `trusted_proxies` has unix: */
    bool has_login_cookies; /* some limit or shield has */
    struct netset trusted_proxies, exempt, deny;
    const char *client_header; /* its CGI variable */
    int dialect, log_format;
    struct page refusal_page;
    bool has_own_refusal_page;
    struct strings cors;
    const char *secret;
    const char *state; /* the state file; it takes `prefix` and `on_failure` from `redis` */
    int64_t memory, max_spool, max_requests;

    struct redis_conf redis;
    struct sources key_sources;
    int key_store;
    bool usage;
    bool has_warnings; /* a limit has `warn` */
    const char *usage_folder;
    const char *key_name_header, *key_plan_header;
    const char *key_file;    /* NULL if the keys are in Redis */
    struct keyring *keyring; /* NULL without a key file */

    struct handler *handlers;
    struct match *matches;
    struct limit *limits;
    struct block *blocks;
    struct site *sites;
    struct shield_conf *shields;
    struct login_conf *logins;
    size_t shield_count, login_count;
    size_t handler_count, match_count, limit_count, block_count, site_count;

    struct strings body_paths; /* globs for the requests whose body a condition may ask about */
    struct strings hidden;     /* variables read through ${NAME}, which no handler may see */
    struct terms lacking;      /* settings that hold a stand-in, each with its unset variable */
    struct terms fixed;        /* the settings that only a restart can change, with their values */
    struct conf_file *files;   /* all that was read but the data files; the main file first */
    struct data_file **data_files; /* the key file and the address files */
    size_t file_count, data_file_count;
    unsigned holders;
    struct arena arena;
};

/* How a reload treats the data files that have changed. */
enum conf_reading {
    CONF_READ_ALL,
    CONF_READ_SMALL,  /* large ones are left to data_file_step, which makes the result a draft */
    CONF_FINISH_DRAFT /* those of the draft are taken as they now are */
};

/* Puts every mistake and warning in `report`. Returns NULL if there was a mistake. */
struct conf *conf_load(const char *path, enum conf_role role, struct report *report);
/* Likewise for the file and role of `previous`, whose data files it shares. */
struct conf *conf_reload(const struct conf *previous, enum conf_reading how, struct report *report);
/* Whether a data file is still to be read. A draft must not be run, but loaded again afterwards. */
bool conf_is_draft(const struct conf *conf);
struct conf *conf_hold(struct conf *conf);
/* Takes NULL too. */
void conf_release(struct conf *conf);
/* Whether they are in Redis or a state file, and not in the daemon's memory. */
bool conf_shares_counts(const struct conf *conf);
/* Whether a key file or Redis says which keys exist. If not, any key is taken at its word. */
static inline bool conf_lists_keys(const struct conf *conf)
{
    return conf->key_file != NULL || conf->key_store == KEY_STORE_REDIS;
}
bool conf_runs_cgi(const struct conf *conf);
/* False also if TLS is on, since its files may have changed. */
bool redis_conf_equal(const struct redis_conf *a, const struct redis_conf *b);
bool limit_counts_status(const struct limit *limit, int status);
/* Of any plan, with a month as 31 days; 0 if it has no rate. */
int64_t limit_longest_window_ms(const struct limit *limit);
/* `plan` may be NULL. */
const struct quota *limit_quota(const struct limit *limit, const char *plan);

#endif
