#include "config.h"

#include "proto/accept.h"

#include <ctype.h>

#include "base/text.h"

#define BEST_QUALITY 1000

static int quality_of(struct span parameters)
{
    struct span value;
    struct span name;

    while (span_next(&parameters, ";", &value)) {
        if (!span_next(&value, "=", &name) || !span_is(span_trim(name), "q"))
            continue;
        value = span_trim(value);
        if (value.length == 0 || (*value.text != '0' && *value.text != '.'))
            break;
        int quality = 0;
        int weight = BEST_QUALITY / 10;
        for (size_t i = *value.text == '0' ? 2 : 1; i < value.length; i++, weight /= 10)
            quality += isdigit((unsigned char)value.text[i]) ? (value.text[i] - '0') * weight : 0;
        return quality;
    }
    return BEST_QUALITY;
}

static bool ends_with(struct span text, const char *suffix)
{
    const size_t length = span_of(suffix).length;
    return text.length >= length &&
           span_is((struct span){text.text + text.length - length, length}, suffix);
}

enum media accept_choose(const char *accept)
{
    struct span rest = span_of(accept);
    struct span range;
    struct span type;
    enum media best = MEDIA_TEXT;
    int best_score = 1; /* a quality of 0 means "not this" */

    /* What every browser sends for a page. Nothing that follows could beat it. */
    if (accept != NULL && text_starts(accept, "text/html,"))
        return MEDIA_HTML;
    while (span_next(&rest, ",", &range) && span_next(&range, ";", &type)) {
        enum media media = MEDIA_TEXT;
        type = span_trim(type);
        const bool wildcard = span_is(type, "*/*") || span_is(type, "text/*");
        if (ends_with(type, "/json") || ends_with(type, "+json"))
            media = MEDIA_JSON;
        else if (span_is(type, "text/html") || span_is(type, "application/xhtml+xml"))
            media = MEDIA_HTML;
        else if (!wildcard && !span_is(type, "text/plain"))
            continue;
        const int score = 2 * quality_of(range) + !wildcard;
        if (score > best_score) {
            best = media;
            best_score = score;
        }
    }
    return best;
}
