/* shield_store.c: what gateways share through their store: the key that signs the shield's cookies,
 * and the logins that they have seen. While the store is down, each goes by what it knows.
 *
 *     PREFIX:shield:key        "1:" and the key in hex; for ever
 *     PREFIX:shield:login:ID   "1"; for 30 days */
#include "config.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <event2/util.h>

#include "base/clock.h"
#include "gateway/request.h"
#include "gateway/shield.h"

#define VERSION_MARK "1"
#define KEY_SYNC_MS (10 * SECOND_MS)
/* One address may store 30 logins at once, and 30 more an hour. */
#define LOGIN_COSTS_MS (2 * MINUTE_MS)
#define LOGIN_BURST_MS HOUR_MS

static void use_secret(struct shields *shields, const char *secret, bool keep_previous)
{
    const struct shield_key key = shield_key_from(secret);
    struct shield_keys *keys = &shields->keys;

    if (memcmp(&key, &keys->current, sizeof key) == 0)
        return;
    keys->previous = keys->current;
    keys->has_previous = keep_previous;
    keys->current = key;
}

void shield_key_configure(struct shields *shields, const struct conf *conf)
{
    uint64_t dice[2];

    if (*shields->own_secret == '\0') {
        evutil_secure_rng_get_bytes(dice, sizeof dice);
        snprintf(shields->own_secret, sizeof shields->own_secret,
                 VERSION_MARK ":%016" PRIx64 "%016" PRIx64, dice[0], dice[1]);
    }
    /* An administrator who changes the secret wants the old cookies to end. */
    use_secret(shields, conf->secret != NULL ? conf->secret : shields->own_secret, false);
    shields->key_sync_at_ms = 0;
}

/* It is offered again and again, so gateways agree soon after the store has lost it. */
void shield_key_sync(struct shields *shields)
{
    const struct conf *conf = shields->gateway->conf;
    struct operation *operation = &shields->key_sync.operation;
    const int64_t now_ms = clock_steady_ms();

    if (!shields->key_sync_begun && conf->secret == NULL && now_ms >= shields->key_sync_at_ms) {
        snprintf(shields->key_sync.key, SHIELD_STORE_KEY_SIZE, "%s:shield:key", conf->redis.prefix);
        *operation = (struct operation){.kind = OP_SET_IF_ABSENT, .key = shields->key_sync.key};
        memcpy(operation->value, shields->own_secret, sizeof operation->value);
        shields->key_sync_begun = true;
        store_run(shields->gateway->store, operation, &shields->task);
    }
    if (!shields->key_sync_begun || operation->outcome == STORE_PENDING)
        return;
    shields->key_sync_begun = false;
    shields->key_sync_at_ms = now_ms + (operation->outcome == STORE_DONE ? KEY_SYNC_MS : SECOND_MS);
    if (operation->outcome == STORE_DONE && conf->secret == NULL &&
        text_starts(operation->value, VERSION_MARK ":")) {
        memcpy(shields->own_secret, operation->value, sizeof shields->own_secret);
        use_secret(shields, shields->own_secret, true);
    }
}

static void prepare(struct keyed_operation *keyed, enum operation_kind kind,
                    const struct conf *conf, uint64_t id)
{
    snprintf(keyed->key, sizeof keyed->key, "%s:shield:login:%016" PRIx64, conf->redis.prefix, id);
    keyed->operation = (struct operation){.kind = kind, .key = keyed->key};
}

/* Only in an overload does the rank matter. Made-up values must not flood the store. */
static void look_up(struct shields *shields, struct shield_call *call, uint64_t id)
{
    struct request *request = call->request;

    if (!call->live->shield.overloaded || shields->lookups_left == 0 ||
        (call->lookup = arena_alloc(&request->vars.arena, sizeof *call->lookup)) == NULL)
        return;
    shields->lookups_left--;
    call->lookup_id = id;
    prepare(call->lookup, OP_GET, request->conf, id);
    store_run(shields->gateway->store, &call->lookup->operation, &request->task);
}

bool shield_find_login(struct shields *shields, struct shield_call *call)
{
    struct visit *visit = &call->visit;
    uint64_t ids[VISIT_LOGINS_MAX];

    if (visit->member != 0)
        return true;
    if (call->lookup == NULL) {
        uint64_t unknown = 0;
        for (size_t i = visit_logins(visit, &call->request->admission, &shields->keys.current, ids);
             i > 0; i--) {
            const enum login_state state =
                logins_find(&shields->logins, ids[i - 1], clock_steady_ms());
            if (state == LOGIN_SEEN)
                visit->member = ids[i - 1];
            else if (state == LOGIN_UNKNOWN)
                unknown = ids[i - 1];
        }
        if (visit->member == 0 && unknown != 0)
            look_up(shields, call, unknown);
    }
    if (call->lookup == NULL)
        return true;

    const struct operation *get = &call->lookup->operation;
    const bool seen = get->outcome == STORE_DONE && strcmp(get->value, VERSION_MARK) == 0;
    if (get->outcome == STORE_DONE)
        logins_note(&shields->logins, call->lookup_id, seen ? LOGIN_SEEN : LOGIN_NEVER_SEEN,
                    clock_steady_ms());
    if (seen)
        visit->member = call->lookup_id;
    return get->outcome != STORE_PENDING;
}

/* Logins outlast counts and bans in the store, so one client must not fill it with them. */
static bool may_store_login(struct shields *shields, uint64_t client)
{
    int64_t *drain_ms =
        &shields->logins_drain_ms[siphash(shields->seed, &client, sizeof client) % LOGIN_BUCKETS];
    const int64_t now_ms = clock_steady_ms();
    const int64_t next_ms = max64(*drain_ms, now_ms) + LOGIN_COSTS_MS;

    if (next_ms > now_ms + LOGIN_BURST_MS)
        return false;
    *drain_ms = next_ms;
    return true;
}

void shield_note_set_cookie(struct request *request, struct span field)
{
    struct shields *shields = request->gateway->shields;
    const uint64_t id = request->shield == NULL
                            ? 0
                            : visit_new_login(&request->shield->visit, &request->admission,
                                              &shields->keys.current, field);

    if (id == 0)
        return;
    logins_note(&shields->logins, id, LOGIN_SEEN, clock_steady_ms());
    /* Past that, or if all writes are under way, only this gateway knows of the login. */
    if (!may_store_login(shields, request->client))
        return;
    for (size_t i = 0; i < LOGIN_WRITES_MAX; i++) {
        struct keyed_operation *write = &shields->login_writes[i];
        if (write->operation.outcome != STORE_PENDING) {
            prepare(write, OP_SET, request->conf, id);
            write->operation.ms = LOGIN_LIFE_MS;
            memcpy(write->operation.value, VERSION_MARK, sizeof VERSION_MARK);
            store_run(shields->gateway->store, &write->operation, &shields->task);
            return;
        }
    }
}
