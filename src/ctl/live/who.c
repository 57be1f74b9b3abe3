#include "config.h"

#include "ctl/live/who.h"

#include <string.h>

#include "conf/keyring.h"

#define V6_CLIENT_BITS 64

static int host_bits(const struct network *network)
{
    int count = 0;

    for (size_t i = 0; i < sizeof network->first.bytes; i++)
        for (unsigned bits = network->first.bytes[i] ^ network->last.bytes[i]; bits != 0;
             bits >>= 1)
            count++;
    return count;
}

static void name_network(struct who *who, struct ctl *ctl, bool has_length)
{
    const int spare = host_bits(&who->network);
    char text[ADDR_TEXT_SIZE];

    addr_format(&who->network.first, ADDR_V4_BITS - spare,
                has_length ? ADDR_BITS - spare : V6_CLIENT_BITS, text);
    who->kind = WHO_NETWORK;
    who->name = ctl_must(arena_printf(&ctl->arena, "ip=%s", text));
}

static enum ctl_status name_key(struct who *who, struct ctl *ctl, const char *id)
{
    who->kind = WHO_KEY;
    who->name = text_lower(ctl_must(arena_printf(&ctl->arena, "key=%s", id)));
    return CTL_FINE;
}

static enum ctl_status read_secret(struct who *who, struct ctl *ctl, const char *secret)
{
    char digest[DIGEST_TEXT_SIZE];

    if (*secret == '\0')
        return ctl_misuse(ctl, "key: must be followed by the key");
    digest_text(span_of(secret), digest);
    if (ctl->conf->keyring == NULL)
        return name_key(who, ctl, digest);
    const struct key_holder *holder = keyring_find(ctl->conf->keyring, digest);
    return holder != NULL ? name_key(who, ctl, holder->id)
                          : ctl_fail(ctl,
                                     "that key is not in %s, so it counts as no key: its "
                                     "requests are counted by their address",
                                     ctl->conf->key_file);
}

/* "key=acme,host=DIGEST" and so on. */
static enum ctl_status read_parts(struct who *who, struct ctl *ctl, const char *text)
{
    const struct keyring *keyring = ctl->conf->keyring;

    who->kind = WHO_OTHER;
    who->name = text;
    if (!text_starts(text, "key=") || strchr(text, ',') != NULL)
        return CTL_FINE;
    const char *id = text + strlen("key=");
    const struct key_holder *holder = keyring != NULL ? keyring_holder(keyring, id) : NULL;
    who->unlisted = keyring != NULL ? holder == NULL
                                    : strlen(id) != DIGEST_TEXT_SIZE - 1 ||
                                          !text_made_of(id, TEXT_DIGITS "abcdefABCDEF");
    return name_key(who, ctl, holder != NULL ? holder->id : id);
}

enum ctl_status who_read(struct who *who, struct ctl *ctl)
{
    const char *text = text_trim(ctl_must(arena_strdup(&ctl->arena, ctl->args[0])));
    const char *address = text + (text_starts(text, "ip=") ? strlen("ip=") : 0);

    *who = (struct who){.name = NULL};
    if (!ctl_load(ctl))
        return CTL_FINDING;
    const struct keyring *keyring = ctl->conf->keyring;
    const struct key_holder *holder = keyring != NULL ? keyring_holder(keyring, text) : NULL;
    const char *problem = network_parse(address, &who->network);

    if (problem == NULL) {
        if (strchr(address, '/') == NULL && addr_from_nat64(&who->network.first))
            who->network.last = who->network.first;
        name_network(who, ctl, strchr(address, '/') != NULL);
        return CTL_FINE;
    }
    if (text_starts(text, "key:"))
        return read_secret(who, ctl, text + strlen("key:"));
    if (holder != NULL)
        return name_key(who, ctl, holder->id);
    if (strcmp(text, "unknown") == 0)
        return read_parts(who, ctl, "ip=unknown");
    if (strcmp(text, "all") == 0 || strchr(text, '=') != NULL)
        return read_parts(who, ctl, text);
    if (text_made_of(text, TEXT_DIGITS "./*") || strchr(text, ':') != NULL)
        return ctl_misuse(ctl, "\"%s\" %s", text, problem);
    if (keyring != NULL)
        return ctl_fail(ctl, "\"%s\" is not an address, or a name in %s; give a key as key:KEY",
                        text, ctl->conf->key_file);
    return ctl_misuse(ctl,
                      "\"%s\" is not an address, and there is no key file to name clients; "
                      "give a key as key:KEY",
                      text);
}

static bool overlap(const struct network *a, const struct network *b)
{
    return network_holds(a, &b->first) || network_holds(b, &a->first);
}

static bool part_is(const struct who *who, struct span wanted, struct span part)
{
    char text[sizeof "ip=" + ADDR_TEXT_SIZE];
    struct network network;

    if (who->kind != WHO_NETWORK)
        return part.length == wanted.length && memcmp(part.text, wanted.text, part.length) == 0;
    snprintf(text, sizeof text, "%.*s", (int)part.length, part.text);
    return text_starts(text, "ip=") && network_parse(text + strlen("ip="), &network) == NULL &&
           overlap(&network, &who->network);
}

bool who_is_in(const struct who *who, struct span client)
{
    struct span names = span_of(who->name);
    struct span wanted;
    struct span part;
    bool found = true;

    while (found && span_next(&names, ",", &wanted)) {
        found = false;
        for (struct span parts = client; !found && span_next(&parts, ",", &part);)
            found = part_is(who, wanted, part);
    }
    return found;
}

bool who_is_under(const struct who *who, const struct override *override)
{
    return who_is_in(who, span_of(override->client));
}

bool who_owns(const struct who *who, const struct override *override)
{
    return strcmp(who->name, override->client) == 0 ||
           (who->kind == WHO_NETWORK && override->key_id == NULL &&
            network_holds(&who->network, &override->network.first) &&
            network_holds(&who->network, &override->network.last));
}

const char *who_is_listed(const struct who *who, const struct conf *conf)
{
    const struct netset *lists[] = {&conf->deny, &conf->exempt};

    for (size_t i = 0; who->kind == WHO_NETWORK && i < COUNT_OF(lists); i++)
        if (netset_contains(lists[i], &who->network.first) &&
            netset_contains(lists[i], &who->network.last))
            return i == 0 ? "deny" : "exempt";
    return NULL;
}
