/* cookie.h: the shield's signed cookie, and the token of its button. Neither needs any state, so
 * gateways that share the key accept each other's. Times are milliseconds since 1970.
 *
 * Browsers keep the cookie for 30 days, so its form must stay readable: the version "1", "r" or "c"
 * for returning or confirmed, then in hex the visitor (16 digits), the first and the latest time
 * it was set (12 each) and a SipHash of all that (16). */
#ifndef STINTD_ADMIT_SHIELD_COOKIE_H
#define STINTD_ADMIT_SHIELD_COOKIE_H

#include "base/siphash.h"
#include "base/text.h"

#define SHIELD_COOKIE "stintd_shield"
#define SHIELD_COOKIE_LIFE_S 2592000
#define SHIELD_COOKIE_SIZE 59
#define SHIELD_TOKEN_PARAM "stintd_confirm"
#define SHIELD_TOKEN_LIFE_S 600
#define SHIELD_TOKEN_SIZE 30

struct shield_key {
    uint8_t bytes[SIPHASH_KEY_SIZE];
};

struct shield_cookie {
    uint64_t visitor;
    int64_t born_ms;
    bool confirmed;
};

struct shield_key shield_key_from(const char *secret);

void shield_cookie_write(const struct shield_key *key, const struct shield_cookie *cookie,
                         int64_t now_ms, char value[SHIELD_COOKIE_SIZE]);
/* Finds the best valid one in a Cookie header, which may be NULL. */
bool shield_cookie_read(const struct shield_key *key, const char *header, int64_t now_ms,
                        struct shield_cookie *cookie);

/* A token confirms only the cookie that it was made for, so using it again gains nothing. */
void shield_token_write(const struct shield_key *key, const struct shield_cookie *cookie,
                        int64_t now_ms, char token[SHIELD_TOKEN_SIZE]);
bool shield_token_valid(const struct shield_key *key, const struct shield_cookie *cookie,
                        struct span token, int64_t now_ms);

/* Stands for one value of an application's login cookie on one host, and does not reveal it. */
uint64_t shield_login_id(const struct shield_key *key, const char *host, struct span name,
                         struct span value);

#endif
