/* shield.h: the gateway's shields: the scheduler of each [shield], the key that signs their
 * cookies, and the logins. Private to this folder. */
#ifndef STINTD_GATEWAY_SHIELD_H
#define STINTD_GATEWAY_SHIELD_H

#include "admit/shield/logins.h"
#include "admit/shield/visit.h"
#include "stats/shield_report.h"
#include "store/store.h"

#define SHIELD_STORE_KEY_SIZE 256
#define LOGIN_WRITES_MAX 32
#define LOGIN_BUCKETS 1024

struct gateway;
struct request;

/* Outlasts a reload that keeps its name, and the requests that hold it. */
struct live_shield {
    struct shield shield;
    int holders;
    bool logged_overloaded;
    int64_t logged_since_us;
    uint64_t refused_before; /* this overload */
};

struct keyed_operation {
    struct operation operation;
    char key[SHIELD_STORE_KEY_SIZE];
};

/* Made for the first configuration that has a [shield]. */
struct shields {
    struct gateway *gateway;
    struct task task;
    struct shield_row *rows; /* in the order of the gateway's configuration */
    size_t count;
    uint8_t seed[SIPHASH_KEY_SIZE];
    uint64_t cookies_made;

    struct shield_keys keys;
    char own_secret[STORE_VALUE_SIZE]; /* used without `secret`; the store's, once that has one */
    struct keyed_operation key_sync, login_writes[LOGIN_WRITES_MAX];
    bool key_sync_begun;
    int64_t key_sync_at_ms;
    struct logins logins;
    int64_t lookups_left;                   /* in this second */
    int64_t logins_drain_ms[LOGIN_BUCKETS]; /* leaky buckets, by a hash of the client's address */
};

/* One request's part. It lies in the request's arena. */
struct shield_call {
    struct request *request;
    struct live_shield *live;
    struct ticket ticket;
    struct visit visit;
    struct keyed_operation *lookup;
    uint64_t lookup_id;
};

/* shield_set.c */
/* Makes the rows for a configuration, and takes them over. Only the first can fail, for want of
 * memory. Rows that are not adopted are to be discarded. */
bool shields_prepare(struct gateway *gateway, const struct conf *conf, struct shield_row **rows);
void shields_adopt(struct gateway *gateway, const struct conf *conf, struct shield_row *rows);
void shields_discard(const struct conf *conf, struct shield_row *rows);
/* After the store and the requests. Takes NULL too. */
void shields_free(struct shields *shields);
/* NULL if a reload has removed it. */
struct live_shield *shields_find(const struct shields *shields, const struct shield_conf *conf);
void live_shield_release(struct live_shield *live);

/* shield_store.c */
/* Signs with `secret`, or else with the key that the store has. Call it after a change of the
 * configuration, and whenever the shields' task runs. */
void shield_key_configure(struct shields *shields, const struct conf *conf);
void shield_key_sync(struct shields *shields);
/* Sets the visit's member if it brings a login that was seen. False while the store is asked. */
bool shield_find_login(struct shields *shields, struct shield_call *call);
/* For each Set-Cookie field of a page's answer. */
void shield_note_set_cookie(struct request *request, struct span field);

/* shield.c */
/* A scheduler's `on_decided`. */
void shield_wake_waiter(struct ticket *ticket);
/* If it is a press of the button, makes its decision. That comes before all rules, since one about
 * POSTs would shut visitors out, and the press reaches no page. The request's conf has a shield. */
bool shield_takes_button(struct request *request);
/* Whether the request needs a slot of its shield, and has none. */
bool shield_must_ask(const struct request *request);
/* Gives up the slot, or the place in the queue. The time is learnt only if the page `ran` to its
 * end. May be repeated. */
void shield_release(struct request *request, bool ran);
void shield_call_free(struct request *request);

#endif
