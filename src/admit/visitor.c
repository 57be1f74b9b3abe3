#include "config.h"

#include "admit/visitor.h"

#include <inttypes.h>
#include <string.h>

#include "base/digest.h"
#include "base/units.h"

/* A browser may hold one for each path or domain; a flood must not buy many signatures. */
#define TRIES_MAX 3

static void sign(const struct facts *facts, int64_t expiry_s, char value[VISITOR_VALUE_SIZE])
{
    char address[ADDR_TEXT_SIZE];
    char message[ADDR_TEXT_SIZE + 48];
    char signature[DIGEST_TEXT_SIZE];

    snprintf(message, sizeof message, "visitor %s %" PRId64,
             addr_format(&facts->address, ADDR_V4_BITS, 64, address), expiry_s);
    digest_sign(span_of(facts->conf->secret), span_of(message), signature);
    snprintf(value, VISITOR_VALUE_SIZE, "%" PRId64 ".%s", expiry_s, signature);
}

bool visitor_cookie(const struct facts *facts, char value[VISITOR_VALUE_SIZE])
{
    if (facts->conf->secret == NULL || !facts->has_address)
        return false;
    sign(facts, facts->now_ms / SECOND_MS + VISITOR_LIFE_S, value);
    return true;
}

static bool is_valid(const struct facts *facts, struct span value)
{
    char expected[VISITOR_VALUE_SIZE];
    int64_t expiry_s = 0;
    unsigned differences = 0;

    if (!units_number((struct span){value.text, strcspn(value.text, ".")}, &expiry_s) ||
        expiry_s <= facts->now_ms / SECOND_MS)
        return false;
    sign(facts, expiry_s, expected);
    if (strlen(expected) != value.length)
        return false;
    /* No early exit, so that timing does not show how much of a guess was right. */
    for (size_t i = 0; i < value.length; i++)
        differences |= (unsigned char)(expected[i] ^ value.text[i]);
    return differences == 0;
}

bool visitor_known(struct facts *facts)
{
    if (facts->visitor == VISITOR_ANY && facts->conf->secret != NULL && facts->has_address) {
        struct span value;
        size_t at = 0;
        facts->visitor = VISITOR_NEW;
        for (int i = 0; i < TRIES_MAX && facts_next_cookie(facts, VISITOR_COOKIE, &at, &value); i++)
            if (is_valid(facts, value))
                facts->visitor = VISITOR_KNOWN;
    }
    return facts->visitor == VISITOR_KNOWN;
}
