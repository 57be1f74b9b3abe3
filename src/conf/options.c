#include "config.h"

#include "conf/options.h"

#include "conf/conf.h"
#include "conf/values.h"

const char *const section_names[] = {"stintd", "redis", "keys",   "handler", "match",
                                     "limit",  "block", "shield", "login",   "site"};

const char *const algorithm_names[] = {"fixed-window", "sliding-log",  "sliding-counter",
                                       "token-bucket", "leaky-bucket", NULL};
const char *const on_failure_names[] = {"local", "allow", "deny", NULL};
static const char *const aligns[] = {"first", "clock", NULL};
static const char *const visitors[] = {"new", "known", NULL};
static const char *const key_states[] = {"valid", "invalid", NULL};
static const char *const key_stores[] = {"file", "redis", NULL};
static const char *const builtins[] = {"metrics", "quota", "status", NULL};
static const char *const log_formats[] = {"text", "json", NULL};
static const char *const modes[] = {"enforce", "watch", NULL};
static const char *const dialects[] = {"x-ratelimit", "ietf-06", "ietf-10", "none", NULL};

#define ROW(kind, type, key, parser, member)                                                       \
    .section = (kind), .name = (key), .parse = (parser), .offset = offsetof(type, member)
#define STINTD(key, parser, member) ROW(SECTION_STINTD, struct conf, key, parser, member)
#define REDIS(key, parser, member) ROW(SECTION_REDIS, struct redis_conf, key, parser, member)
#define KEYS(key, parser, member) ROW(SECTION_KEYS, struct conf, key, parser, member)
#define HANDLER(key, parser, member) ROW(SECTION_HANDLER, struct handler, key, parser, member)
#define LIMIT(key, parser, member) ROW(SECTION_LIMIT, struct limit, key, parser, member)
#define BLOCK(key, parser, member) ROW(SECTION_BLOCK, struct block, key, parser, member)
#define SHIELD(key, parser, member) ROW(SECTION_SHIELD, struct shield_conf, key, parser, member)
#define LOGIN(key, parser, member) ROW(SECTION_LOGIN, struct login_conf, key, parser, member)
#define SITE(key, parser, member) ROW(SECTION_SITE, struct site, key, parser, member)
#define CONDITION(key, parser, member) ROW(SECTION_MATCH, struct conditions, key, parser, member)

#define TEXT OPTION_FREE_TEXT
#define DAEMON (OPTION_DAEMON | OPTION_RESTART)
#define TRILLION "1000000000000"

/* clang-format off */
const struct option options[] = {
    {STINTD("listen", parse_endpoint, listen), .flags = TEXT | DAEMON},
    {STINTD("listen_mode", parse_file_mode, listen_mode), .flags = DAEMON, .fallback = "0660"},
    {STINTD("listen_group", parse_group, listen_group), .flags = DAEMON},
    {STINTD("user", parse_user, user), .flags = DAEMON},
    {STINTD("control", parse_control, control), .flags = TEXT | DAEMON},
    {STINTD("pid_file", parse_file, pid_file), .flags = TEXT | DAEMON},
    {STINTD("log", parse_log, log), .flags = TEXT},
    {STINTD("log_format", parse_word, log_format), .fallback = "text", .words = log_formats},
    {STINTD("include", parse_include, files), .flags = TEXT | OPTION_EARLY},
    {STINTD("trusted_proxies", parse_networks, trusted_proxies)},
    {STINTD("client_header", parse_header_name, client_header), .fallback = "X-Forwarded-For"},
    {STINTD("exempt", parse_networks, exempt)},
    {STINTD("deny", parse_networks, deny)},
    {STINTD("headers", parse_word, dialect), .fallback = "x-ratelimit", .words = dialects},
    {STINTD("refusal_page", parse_page, refusal_page), .flags = TEXT},
    {STINTD("cors", parse_origins, cors)},
    {STINTD("secret", parse_secret, secret), .flags = TEXT | OPTION_SECRET},
    {STINTD("state", parse_file, state), .flags = TEXT},
    {STINTD("memory", parse_size, memory), .flags = OPTION_RESTART, .fallback = "64M",
     .least = "64k", .most = "64G"},
    {STINTD("max_spool", parse_size, max_spool), .fallback = "1G", .least = "1", .most = "1024T"},
    {STINTD("max_requests", parse_number, max_requests), .fallback = "1024", .least = "1",
     .most = "1000000"},

    {REDIS("server", parse_redis_server, server), .flags = TEXT},
    {REDIS("sentinels", parse_sentinels, sentinels)},
    {REDIS("master", parse_text, master), .flags = TEXT},
    {REDIS("sentinel_username", parse_text, sentinel_username), .flags = TEXT},
    {REDIS("sentinel_password", parse_text, sentinel_password), .flags = TEXT | OPTION_SECRET},
    {REDIS("cluster", parse_cluster, cluster)},
    {REDIS("username", parse_text, username), .flags = TEXT},
    {REDIS("password", parse_text, password), .flags = TEXT | OPTION_SECRET},
    {REDIS("database", parse_number, database), .fallback = "0", .least = "0", .most = "65535"},
    {REDIS("prefix", parse_prefix, prefix), .flags = TEXT, .fallback = "ratelimit"},
    {REDIS("timeout", parse_duration, timeout_ms), .fallback = "100ms", .least = "1ms",
     .most = "1min"},
    {REDIS("on_failure", parse_word, on_failure), .fallback = "local", .words = on_failure_names},
    {REDIS("tls", parse_switch, tls), .fallback = "no"},
    {REDIS("tls_ca", parse_file, tls_ca), .flags = TEXT},
    {REDIS("tls_cert", parse_file, tls_cert), .flags = TEXT},
    {REDIS("tls_key", parse_file, tls_key), .flags = TEXT},
    {REDIS("tls_name", parse_text, tls_name)},

    {KEYS("from", parse_key_sources, key_sources), .fallback = "header:X-API-Key bearer"},
    {KEYS("store", parse_key_store, key_store), .fallback = "file", .words = key_stores},
    {KEYS("file", parse_key_file, key_file), .flags = TEXT},
    {KEYS("usage", parse_usage, usage), .fallback = "no"},
    {KEYS("usage_folder", parse_file, usage_folder), .flags = TEXT},
    {KEYS("name_header", parse_answer_header, key_name_header)},
    {KEYS("plan_header", parse_answer_header, key_plan_header)},

    {HANDLER("fastcgi", parse_endpoint, fastcgi), .flags = TEXT},
    {HANDLER("cgi", parse_file, cgi), .flags = TEXT},
    {HANDLER("cgi_root", parse_file, cgi_root), .flags = TEXT},
    {HANDLER("builtin", parse_builtin, builtin), .words = builtins},
    {HANDLER("mount", parse_mount, mount), .flags = TEXT},
    {HANDLER("env", parse_env, env), .flags = TEXT | OPTION_SECRET | OPTION_LATE_EXPAND},
    {HANDLER("timeout", parse_duration, timeout_ms), .fallback = "60s", .least = "1ms",
     .most = "1day"},
    {HANDLER("max_time", parse_duration, max_time_ms), .least = "1ms", .most = "1day"},
    {HANDLER("keepalive", parse_number, keepalive), .fallback = "0", .least = "0", .most = "10000"},
    {HANDLER("processes", parse_number, processes), .fallback = "64", .least = "1",
     .most = "10000"},

    {CONDITION("path", parse_paths, paths), .flags = TEXT | OPTION_URL_TEXT},
    {CONDITION("host", parse_hosts, hosts)},
    {CONDITION("method", parse_methods, methods)},
    {CONDITION("ip", parse_networks, ips)},
    {CONDITION("param", parse_params, params), .flags = TEXT | OPTION_URL_TEXT},
    {CONDITION("header", parse_headers, headers), .flags = TEXT},
    {CONDITION("var", parse_vars, vars), .flags = TEXT},
    {CONDITION("body", parse_bodies, bodies), .flags = TEXT | OPTION_URL_TEXT},
    {CONDITION("key", parse_key_state, key), .words = key_states},
    {CONDITION("plan", parse_plans, plans)},
    {CONDITION("visitor", parse_visitor, visitor), .words = visitors},
    {CONDITION("when", parse_matches, when)},
    {CONDITION("unless", parse_matches, unless)},

    {LIMIT("rate", parse_rates, usual)},
    {LIMIT("rate.PLAN", parse_rates, usual)},
    {LIMIT("per", parse_per, per), .fallback = "ip"},
    {LIMIT("algorithm", parse_word, algorithm), .fallback = "fixed-window",
     .words = algorithm_names},
    {LIMIT("align", parse_word, align), .fallback = "first", .words = aligns},
    {LIMIT("burst", parse_burst, usual), .least = "1", .most = TRILLION},
    {LIMIT("burst.PLAN", parse_burst, usual), .least = "1", .most = TRILLION},
    {LIMIT("cost", parse_number, cost), .fallback = "1", .least = "0", .most = TRILLION},
    {LIMIT("cost.MATCH", parse_cost, cost), .least = "0", .most = TRILLION},
    {LIMIT("count", parse_count, count), .fallback = "requests"},
    {LIMIT("login_cookie", parse_cookie_names, login_cookies)},
    {LIMIT("running", parse_number, running), .least = "1", .most = "1000000"},
    {LIMIT("running.PLAN", parse_plan_running, usual), .least = "1", .most = "1000000"},
    {LIMIT("queue", parse_number, queue), .least = "0", .most = "1000000"},
    {LIMIT("wait", parse_duration, wait_ms), .fallback = "5s", .least = "1ms", .most = "1hour"},
    {LIMIT("warn", parse_warn, warn_percent)},
    {LIMIT("ban", parse_duration, ban_ms), .least = "1s", .most = "366days"},
    {LIMIT("status", parse_number, status), .fallback = "429", .least = "400", .most = "599"},
    {LIMIT("mode", parse_word, mode), .fallback = "enforce", .words = modes},

    {BLOCK("status", parse_number, status), .fallback = "403", .least = "400", .most = "599"},
    {BLOCK("message", parse_text, message), .flags = TEXT},
    {BLOCK("mode", parse_word, mode), .fallback = "enforce", .words = modes},

    {SHIELD("running", parse_number, running), .least = "1", .most = "10000"},
    {SHIELD("login_cookie", parse_cookie_names, login_cookies)},
    {SHIELD("welcome", parse_networks, welcome)},
    {SHIELD("mode", parse_word, mode), .fallback = "enforce", .words = modes},

    {LOGIN("cookie", parse_cookie_names, cookies)},

    {SITE("include", parse_include, name), .flags = TEXT | OPTION_EARLY},
    {SITE("refusal_page", parse_page, refusal_page), .flags = TEXT},
};
/* clang-format on */

const size_t option_count = COUNT_OF(options);
