/* forwarded.c: the input is an X-Forwarded-For or Forwarded header. Nothing that a client writes
 * changes the address that a trusted proxy has added, and an address reads back as it is shown. */
#include "config.h"

#include <string.h>

#include "admit/facts.h"
#include "fuzz.h"

#define RULES(header)                                                                              \
    "[stintd]\ntrusted_proxies = 10.0.0.0/8 fd00::/8\nclient_header = " header                     \
    "\n[handler app]\nfastcgi = app.sock\n"

static const char *client_of(const struct conf *conf, struct vars *vars, const char *peer,
                             const char *header)
{
    struct facts facts;
    struct addr again;

    vars_set(vars, "REMOTE_ADDR", peer);
    vars_set(vars, conf->client_header, header);
    facts_init(&facts, conf, vars, 0);
    REQUIRE(addr_parse(span_of(facts.address_text), &again) == facts.has_address);
    REQUIRE(!facts.has_address || memcmp(&again, &facts.address, sizeof again) == 0);
    return arena_strdup(&vars->arena, facts.address_text);
}

static void check_header(const struct conf *conf, struct vars *vars, const char *sent,
                         const char *before_address)
{
    const char *outer = arena_printf(&vars->arena, "%s, %s192.0.2.7", sent, before_address);
    const char *inner = arena_printf(&vars->arena, "%s, %s10.0.0.2", sent, before_address);

    REQUIRE(strcmp(client_of(conf, vars, "192.0.2.1", sent), "192.0.2.1") == 0);
    REQUIRE(strcmp(client_of(conf, vars, "10.0.0.1", outer), "192.0.2.7") == 0);
    /* One more trusted hop changes nothing. */
    REQUIRE(strcmp(client_of(conf, vars, "10.0.0.1", inner),
                   client_of(conf, vars, "10.0.0.2", sent)) == 0);
    client_of(conf, vars, sent, NULL);
}

static void check_network(struct arena *arena, const char *text)
{
    struct netset set = {.count = 0};
    struct network network;
    struct addr addr;

    if (network_parse(text, &network) != NULL)
        return;
    REQUIRE(addr_parse((struct span){text, strcspn(text, "/")}, &addr));
    REQUIRE(memcmp(&network.first, &addr, sizeof addr) <= 0 &&
            memcmp(&addr, &network.last, sizeof addr) <= 0);
    netset_add(&set, arena, &network);
    netset_seal(&set);
    REQUIRE(netset_contains(&set, &addr) == (addr_is_v4(&addr) == addr_is_v4(&network.first)));
}

void fuzz_one(struct span input)
{
    static struct conf *usual;
    static struct conf *standard;
    struct vars vars = {.count = 0};
    const char *text = arena_copy(&vars.arena, input.text, input.length);

    if (usual == NULL) {
        usual = fuzz_conf(RULES("X-Forwarded-For"));
        standard = fuzz_conf(RULES("Forwarded"));
    }
    check_header(usual, &vars, text, "");
    check_header(standard, &vars, text, "for=");
    check_network(&vars.arena, text);
    vars_free(&vars);
}
