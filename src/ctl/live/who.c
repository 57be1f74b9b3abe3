#include "config.h"

#include "ctl/live/who.h"

#include <string.h>

#include "ctl/live/key_directory.h"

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

static enum ctl_status read_secret(struct who *who, struct admin_store *store, const char *secret)
{
    struct ctl *ctl = store->ctl;
    struct key_lookup lookup = {.key = span_of(secret)};
    char digest[DIGEST_TEXT_SIZE];

    if (*secret == '\0')
        return ctl_misuse(ctl, "key: must be followed by the key");
    if (!conf_lists_keys(ctl->conf))
        return name_key(who, ctl, digest_text(lookup.key, digest));
    digest_whole_text(lookup.key, lookup.digest);
    if (!key_directory_look_up(store, &(struct key_lookups){&lookup, 1, false, &ctl->arena}))
        return ctl_fail(ctl, "%s", store->trouble);
    return lookup.state == KEY_FOUND
               ? name_key(who, ctl, lookup.holder.id)
               : ctl_fail(ctl,
                          "that key is not in %s, so it counts as no key: its "
                          "requests are counted by their address",
                          key_directory_name(ctl->conf));
}

/* "key=acme,host=DIGEST" and so on. */
static enum ctl_status read_parts(struct who *who, struct admin_store *store, const char *text)
{
    struct ctl *ctl = store->ctl;
    struct key_holder holder;

    who->kind = WHO_OTHER;
    who->name = text;
    if (!text_starts(text, "key=") || strchr(text, ',') != NULL)
        return CTL_FINE;
    const char *id = text + strlen("key=");
    if (!key_directory_holder(store, id, true, &holder))
        return ctl_fail(ctl, "%s", store->trouble);
    who->unlisted = conf_lists_keys(ctl->conf) ? holder.id == NULL
                                               : strlen(id) != DIGEST_TEXT_SIZE - 1 ||
                                                     !text_made_of(id, TEXT_DIGITS "abcdefABCDEF");
    return name_key(who, ctl, holder.id != NULL ? holder.id : id);
}

static enum ctl_status read_name(struct who *who, struct admin_store *store, const char *text,
                                 const char *not_an_address)
{
    struct ctl *ctl = store->ctl;
    const bool has_parts = strcmp(text, "all") == 0 || strchr(text, '=') != NULL;
    struct key_holder holder;

    if (text_starts(text, "key:"))
        return read_secret(who, store, text + strlen("key:"));
    if (!key_directory_holder(store, text, !has_parts, &holder))
        return ctl_fail(ctl, "%s", store->trouble);
    if (holder.id != NULL)
        return name_key(who, ctl, holder.id);
    if (strcmp(text, "unknown") == 0)
        return read_parts(who, store, "ip=unknown");
    if (has_parts)
        return read_parts(who, store, text);
    if (text_made_of(text, TEXT_DIGITS "./*") || strchr(text, ':') != NULL)
        return ctl_misuse(ctl, "\"%s\" %s", text, not_an_address);
    if (conf_lists_keys(ctl->conf))
        return ctl_fail(ctl, "\"%s\" is not an address, or a name in %s; give a key as key:KEY",
                        text, key_directory_name(ctl->conf));
    return ctl_misuse(ctl,
                      "\"%s\" is not an address, and there is no key file to name clients; "
                      "give a key as key:KEY",
                      text);
}

enum ctl_status who_read(struct who *who, struct ctl *ctl)
{
    const char *text = text_trim(ctl_must(arena_strdup(&ctl->arena, ctl->args[0])));
    const char *address = text + (text_starts(text, "ip=") ? strlen("ip=") : 0);
    struct admin_store store = {.ctl = ctl};

    *who = (struct who){.name = NULL};
    if (!ctl_load(ctl))
        return CTL_FINDING;
    const char *problem = network_parse(address, &who->network);
    if (problem == NULL) {
        if (strchr(address, '/') == NULL && addr_from_nat64(&who->network.first))
            who->network.last = who->network.first;
        name_network(who, ctl, strchr(address, '/') != NULL);
        return CTL_FINE;
    }
    if (ctl->conf->key_store != KEY_STORE_REDIS)
        return read_name(who, &store, text, problem);
    const enum ctl_status status = admin_store_open(&store, ctl)
                                       ? read_name(who, &store, text, problem)
                                       : ctl_fail(ctl, "%s", store.trouble);
    admin_store_close(&store);
    return status;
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
