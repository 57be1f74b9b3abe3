#include "config.h"

#include "admit/shield/cookie.h"

#include <string.h>

#include "base/digest.h"
#include "base/util.h"

#define VERSION_MARK '1'
#define WORD_DIGITS 16
#define TIME_DIGITS 12
#define VISITOR_AT 2
#define BORN_AT (VISITOR_AT + WORD_DIGITS)
#define SET_AT (BORN_AT + TIME_DIGITS)
#define SIGNATURE_AT (SET_AT + TIME_DIGITS)
/* A browser may hold one for each path or domain; a flood must not buy many signatures. */
#define TRIES_MAX 3

static void write_hex(char *to, uint64_t number, int digits)
{
    for (; digits > 0; number >>= 4)
        to[--digits] = "0123456789abcdef"[number & 15];
}

static bool read_hex(const char *text, int digits, uint64_t *number)
{
    uint64_t sum = 0;

    for (const char *end = text + digits; text < end; text++) {
        if (*text >= '0' && *text <= '9')
            sum = sum << 4 | (uint64_t)(*text - '0');
        else if (*text >= 'a' && *text <= 'f')
            sum = sum << 4 | (uint64_t)(*text - 'a' + 10);
        else
            return false;
    }
    *number = sum;
    return true;
}

struct shield_key shield_key_from(const char *secret)
{
    struct shield_key key;
    char text[DIGEST_TEXT_SIZE];

    digest_sign(span_of(secret), span_of("shield"), text);
    for (size_t i = 0; i < sizeof key.bytes; i++)
        key.bytes[i] = (uint8_t)text_hex_byte(text + 2 * i);
    return key;
}

void shield_cookie_write(const struct shield_key *key, const struct shield_cookie *cookie,
                         int64_t now_ms, char value[SHIELD_COOKIE_SIZE])
{
    value[0] = VERSION_MARK;
    value[1] = cookie->confirmed ? 'c' : 'r';
    write_hex(value + VISITOR_AT, cookie->visitor, WORD_DIGITS);
    write_hex(value + BORN_AT, (uint64_t)cookie->born_ms, TIME_DIGITS);
    write_hex(value + SET_AT, (uint64_t)now_ms, TIME_DIGITS);
    write_hex(value + SIGNATURE_AT, siphash(key->bytes, value, SIGNATURE_AT), WORD_DIGITS);
    value[SHIELD_COOKIE_SIZE - 1] = '\0';
}

static bool read_value(const struct shield_key *key, const char *value, int64_t now_ms,
                       struct shield_cookie *cookie)
{
    uint64_t signature = 0;
    uint64_t born_ms = 0;
    uint64_t set_ms = 0;

    if (strcspn(value, "; \t") != SHIELD_COOKIE_SIZE - 1 || *value != VERSION_MARK ||
        !read_hex(value + SIGNATURE_AT, WORD_DIGITS, &signature) ||
        signature != siphash(key->bytes, value, SIGNATURE_AT) ||
        !read_hex(value + VISITOR_AT, WORD_DIGITS, &cookie->visitor) ||
        !read_hex(value + BORN_AT, TIME_DIGITS, &born_ms) ||
        !read_hex(value + SET_AT, TIME_DIGITS, &set_ms))
        return false;
    cookie->born_ms = (int64_t)born_ms;
    cookie->confirmed = value[1] == 'c';
    return now_ms - (int64_t)set_ms < SHIELD_COOKIE_LIFE_S * SECOND_MS;
}

bool shield_cookie_read(const struct shield_key *key, const char *header, int64_t now_ms,
                        struct shield_cookie *cookie)
{
    static const char start[] = SHIELD_COOKIE "=";
    const char *at = header;
    bool found = false;

    for (int tries = 0; at != NULL && tries < TRIES_MAX && (at = strstr(at, start)) != NULL;
         tries++) {
        const bool whole_name = at == header || at[-1] == ' ' || at[-1] == ';';
        struct shield_cookie next;
        at += strlen(start);
        if (whole_name && read_value(key, at, now_ms, &next) &&
            (!found || next.confirmed > cookie->confirmed)) {
            *cookie = next;
            found = true;
        }
    }
    return found;
}

/* The message is shorter than a cookie's, so neither signature serves as the other. */
static uint64_t sign_token(const struct shield_key *key, const struct shield_cookie *cookie,
                           const char *token)
{
    char message[1 + TIME_DIGITS + WORD_DIGITS];

    memcpy(message, token, 1 + TIME_DIGITS);
    write_hex(message + 1 + TIME_DIGITS, cookie->visitor, WORD_DIGITS);
    return siphash(key->bytes, message, sizeof message);
}

void shield_token_write(const struct shield_key *key, const struct shield_cookie *cookie,
                        int64_t now_ms, char token[SHIELD_TOKEN_SIZE])
{
    token[0] = VERSION_MARK;
    write_hex(token + 1, (uint64_t)(now_ms + SHIELD_TOKEN_LIFE_S * SECOND_MS), TIME_DIGITS);
    write_hex(token + 1 + TIME_DIGITS, sign_token(key, cookie, token), WORD_DIGITS);
    token[SHIELD_TOKEN_SIZE - 1] = '\0';
}

bool shield_token_valid(const struct shield_key *key, const struct shield_cookie *cookie,
                        struct span token, int64_t now_ms)
{
    uint64_t ends_ms = 0;
    uint64_t signature = 0;

    return token.length == SHIELD_TOKEN_SIZE - 1 &&
           read_hex(token.text + 1, TIME_DIGITS, &ends_ms) && now_ms < (int64_t)ends_ms &&
           read_hex(token.text + 1 + TIME_DIGITS, WORD_DIGITS, &signature) &&
           signature == sign_token(key, cookie, token.text);
}

uint64_t shield_login_id(const struct shield_key *key, const char *host, struct span name,
                         struct span value)
{
    char message[3 * WORD_DIGITS];

    write_hex(message, siphash(key->bytes, host, strlen(host)), WORD_DIGITS);
    write_hex(message + WORD_DIGITS, siphash(key->bytes, name.text, name.length), WORD_DIGITS);
    write_hex(message + WORD_DIGITS + WORD_DIGITS, siphash(key->bytes, value.text, value.length),
              WORD_DIGITS);
    return siphash(key->bytes, message, sizeof message) | 1;
}
