#include "config.h"

#include "store/redis/lookup.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include <event2/dns.h>

#include "base/list.h"

/* It has a resolver to itself, so that each lookup sees the current hosts and resolv.conf. */
struct lookup {
    struct list in_all;
    struct task cleanup;
    struct evdns_base *resolver;
    struct lookup **running; /* NULL once disowned */
    struct endpoint *endpoint;
    struct task *owner;
};

/* Keeps disowned lookups reachable when the process ends before they do. */
static struct list all = {&all, &all};

static void clean_up(void *context)
{
    struct lookup *lookup = context;

    evdns_base_free(lookup->resolver, 0);
    list_remove(&lookup->in_all);
    free(lookup);
}

static void on_result(int error, struct evutil_addrinfo *found, void *context)
{
    struct lookup *lookup = context;

    if (lookup->running != NULL) {
        if (error == 0)
            endpoint_set_addresses(lookup->endpoint, found);
        *lookup->running = NULL;
        task_wake(lookup->owner);
    }
    if (found != NULL)
        evutil_freeaddrinfo(found);
    task_wake(&lookup->cleanup);
}

void lookup_start(struct lookup **running, struct endpoint *endpoint, struct task *owner)
{
    const struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM};
    char port[8];

    if (*running != NULL || !endpoint->named)
        return;
    struct lookup *lookup = malloc(sizeof *lookup);
    struct evdns_base *resolver = lookup != NULL ? evdns_base_new(task_loop(owner), 0) : NULL;
    if (resolver == NULL) {
        free(lookup);
        return;
    }
    /* Without a resolv.conf this fails, yet leaves the hosts file and a local server in use. */
    evdns_base_resolv_conf_parse(resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");
    evdns_base_set_option(resolver, "timeout:", "1");
    evdns_base_set_option(resolver, "attempts:", "2");

    *lookup = (struct lookup){
        .resolver = resolver, .running = running, .endpoint = endpoint, .owner = owner};
    task_init(&lookup->cleanup, task_loop(owner), clean_up, lookup);
    list_append(&all, &lookup->in_all);
    *running = lookup;
    snprintf(port, sizeof port, "%u", (unsigned)endpoint->port);
    evdns_getaddrinfo(resolver, endpoint->host, port, &hints, on_result, lookup);
}

void lookup_disown(struct lookup *lookup)
{
    if (lookup != NULL)
        lookup->running = NULL;
}

redisAsyncContext *lookup_dial(const struct endpoint *endpoint, size_t index)
{
    const struct socket_address *address = &endpoint->addresses[index % endpoint->count];
    char host[ENDPOINT_HOST_SIZE] = "";

    if (endpoint->port == 0)
        return redisAsyncConnectUnix(endpoint->host);
    getnameinfo((const struct sockaddr *)&address->storage, address->length, host, sizeof host,
                NULL, 0, NI_NUMERICHOST);
    redisAsyncContext *context = redisAsyncConnect(host, endpoint->port);
    /* A load balancer may drop an idle connection without a word, and the next call would time out.
     */
    if (context != NULL && context->err == 0)
        redisEnableKeepAlive(&context->c);
    return context;
}
