#include "config.h"

#include "admit/builtin.h"

#include <string.h>

#include "admit/cors.h"

static bool came_through_proxy(const struct facts *facts)
{
    const char *const headers[] = {
        facts->conf->client_header, "HTTP_X_FORWARDED_FOR",   "HTTP_FORWARDED", "HTTP_X_REAL_IP",
        "HTTP_X_FORWARDED_HOST",    "HTTP_X_FORWARDED_PROTO", "HTTP_VIA"};

    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (vars_get(facts->vars, headers[i]) != NULL)
            return true;
    return false;
}

static struct decision refusal(enum decision_kind kind, int status, const char *cause)
{
    return (struct decision){.kind = kind, .status = status, .cause = cause};
}

static struct decision only_to_read(const struct facts *facts, enum decision_kind otherwise)
{
    return vars_method_is(facts->vars, "GET") || vars_method_is(facts->vars, "HEAD")
               ? (struct decision){.kind = otherwise}
               : refusal(DECISION_ERROR, 405, "this page can only be read");
}

struct decision builtin_judge_staff_page(const struct facts *facts, const struct handler *handler)
{
    if (!handler->conditions.ips.given &&
        !(facts->has_address && addr_is_loopback(&facts->address)))
        return refusal(DECISION_FORBIDDEN, 403,
                       "only loopback clients may see this page, unless its section gives ip");
    /* Behind a local proxy, every client has a loopback address. */
    if (!facts->forwarded && came_through_proxy(facts))
        return refusal(
            DECISION_FORBIDDEN, 403,
            "the request came through a proxy, so its client is not known; see trusted_proxies");
    return only_to_read(facts, DECISION_STAFF_PAGE);
}

struct decision builtin_judge_quota_page(struct facts *facts, const struct handler *handler)
{
    const char *mount = handler->mount;

    /* It has one path only, or a limit on that path could be avoided. */
    if (mount != NULL && *mount != '\0' && strcmp(mount, facts->paths.served) != 0)
        return refusal(DECISION_ERROR, 404, "there is no such page");
    if (cors_is_preflight(facts))
        return refusal(DECISION_PREFLIGHT, 204, NULL);
    if (facts_key(facts)->conflict)
        return refusal(DECISION_ERROR, 400, "the request has two different API keys");
    return only_to_read(facts, DECISION_PASS);
}

bool builtin_quota_spares(const struct facts *facts, const struct handler *handler,
                          const struct limit *limit)
{
    const struct strings *paths = &limit->conditions.paths;

    if (handler == NULL || handler->builtin != BUILTIN_QUOTA)
        return false;
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i], facts->paths.served) == 0)
            return false;
    return true;
}
