#include "config.h"

#include "ctl/logs/doubts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/siphash.h"
#include "ctl/logs/traffic.h"

#define REQUESTS_ENOUGH 100 /* to say anything of how they are shared */
#define FEW_CLIENTS 8
#define MANY_AGENTS 5
#define OVERLONG_US (1000 * (5 * MINUTE_MS))

struct sender {
    const struct sampled *first;
    size_t requests, agents;
};

/* Loopback, or one of the private ranges in which a site's own proxies are. */
static bool is_local(const struct addr *addr)
{
    const uint8_t *v4 = addr->bytes + 12;

    if (!addr_is_v4(addr))
        return addr_is_loopback(addr) || (addr->bytes[0] & 0xfe) == 0xfc;
    return v4[0] == 127 || v4[0] == 10 || (v4[0] == 172 && (v4[1] & 0xf0) == 16) ||
           (v4[0] == 192 && v4[1] == 168) || (v4[0] == 100 && (v4[1] & 0xc0) == 64);
}

/* Reservoir sampling, with a fixed seed so that one log always gives one report. */
static struct sampled *place_in_sample(struct doubts *doubts)
{
    if (doubts->requests <= DOUBTS_SAMPLE)
        return &doubts->sample[doubts->requests - 1];
    doubts->chance = doubts->chance * UINT64_C(6364136223846793005) + 1;
    const uint64_t place = (doubts->chance >> 24) % (uint64_t)doubts->requests;
    return place < DOUBTS_SAMPLE ? &doubts->sample[place] : NULL;
}

void doubts_add(struct doubts *doubts, const struct line *line, const struct facts *facts)
{
    static const uint8_t seed[SIPHASH_KEY_SIZE];
    const struct span agent = line->fields[FIELD_AGENT];

    doubts->requests++;
    doubts->ambiguous += line->ambiguous;
    doubts->without_address += !facts->has_address;
    doubts->proxy_untrusted += line->fields[FIELD_FORWARDED].length > 0 && !facts->forwarded;
    doubts->overlong += line->duration_us > OVERLONG_US;

    struct sampled *sampled = place_in_sample(doubts);
    if (sampled == NULL)
        return;
    memcpy(sampled->client, facts->address_text, sizeof sampled->client);
    sampled->is_local = facts->has_address && is_local(&facts->address);
    sampled->agent =
        line->logged & LOGGED_AGENT ? (uint32_t)siphash(seed, agent.text, agent.length) | 1 : 0;
}

static int by_client_then_agent(const void *left, const void *right)
{
    const struct sampled *a = left;
    const struct sampled *b = right;
    const int order = strcmp(a->client, b->client);

    return order != 0 ? order : (a->agent > b->agent) - (a->agent < b->agent);
}

static int by_requests(const void *left, const void *right)
{
    const struct sender *a = left;
    const struct sender *b = right;

    return a->requests != b->requests ? (a->requests < b->requests ? 1 : -1)
                                      : strcmp(a->first->client, b->first->client);
}

/* Returns how many there are. The busiest comes first. */
static size_t list_senders(struct sampled *sample, size_t size, struct sender *senders)
{
    size_t count = 0;

    qsort(sample, size, sizeof *sample, by_client_then_agent);
    for (size_t i = 0; i < size; i++) {
        const bool is_new = i == 0 || strcmp(sample[i].client, sample[i - 1].client) != 0;
        if (is_new)
            senders[count++] = (struct sender){&sample[i], 0, 0};
        senders[count - 1].requests++;
        senders[count - 1].agents += is_new || sample[i].agent != sample[i - 1].agent;
    }
    qsort(senders, count, sizeof *senders, by_requests);
    return count;
}

/* One flooder among many visitors is possible, and so is a log cut down to one client. A proxy
 * shows in its private address, or in the many user agents behind it. */
static void warn_of_few_clients(struct doubts *doubts, struct traffic *traffic)
{
    struct sender senders[DOUBTS_SAMPLE];
    const size_t size = (size_t)min64(doubts->requests, DOUBTS_SAMPLE);
    const size_t count = list_senders(doubts->sample, size, senders);
    const bool is_excerpt = count == 1 && senders->agents == 1 && senders->first->agent != 0;
    size_t by_proxies = 0;

    for (size_t i = 0; i < min_size(count, FEW_CLIENTS); i++)
        if (senders[i].first->is_local || senders[i].agents >= MANY_AGENTS)
            by_proxies += senders[i].requests;
    if (10 * by_proxies >= 9 * size || (count <= FEW_CLIENTS && !is_excerpt))
        traffic_warn(traffic,
                     "A few clients, led by %s, sent nearly all of the requests. If they are "
                     "proxies or load balancers, list them in trusted_proxies and log "
                     "X-Forwarded-For. If the visitor is in another field, give --format.",
                     senders->first->client);
}

void doubts_warn(struct doubts *doubts, struct traffic *traffic)
{
    const int64_t requests = doubts->requests;

    if (10 * doubts->ambiguous > requests)
        traffic_warn(traffic,
                     "Requests with a second address or more fields before the time: %" PRId64
                     ". The first address was taken for the client, and may be a proxy. Give the "
                     "log's format with --format, or list the proxy in trusted_proxies.",
                     doubts->ambiguous);
    else if (2 * doubts->without_address > requests)
        traffic_warn(traffic,
                     "Most clients are a host name or a dash, not an address. Unless the server "
                     "looks names up, another field was taken for the client: give the log's "
                     "format with --format.");
    else if (2 * doubts->proxy_untrusted > requests)
        traffic_warn(traffic,
                     "Requests that name another client in X-Forwarded-For: %" PRId64
                     ". They were counted under their proxy's address, as the gateway would count "
                     "them. List the proxy in trusted_proxies.",
                     doubts->proxy_untrusted);
    else if (requests >= REQUESTS_ENOUGH)
        warn_of_few_clients(doubts, traffic);
    if (2 * doubts->overlong > requests)
        traffic_warn(traffic, "Most requests took over five minutes, so the durations are likely "
                              "in another unit. Name it in --format: %%D, %%{ms}T or %%T.");
}
