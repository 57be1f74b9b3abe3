#include "config.h"

#include "base/json.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

static void put(struct json *json, const char *text)
{
    json->failed |= !buffer_add_text(json->to, text);
}

static void put_string(struct json *json, const char *text)
{
    const char *plain = text; /* where the characters start that need no escape */

    put(json, "\"");
    while (*text != '\0') {
        uint32_t code = (unsigned char)*text;
        const bool ascii = code >= ' ' && code <= '~';
        const size_t length = ascii ? 1 : text_character(text, &code);
        const bool quoted = code == '"' || code == '\\';
        if (quoted || code == '<' || code == '>' || !(ascii || text_is_printable(code))) {
            json->failed |= !buffer_add(json->to, plain, (size_t)(text - plain)) ||
                            !(quoted ? buffer_printf(json->to, "\\%c", (int)code)
                                     : buffer_printf(json->to, "\\u%04" PRIx32, code));
            plain = text + length;
        }
        text += length;
    }
    put(json, plain);
    put(json, "\"");
}

static void begin_value(struct json *json, const char *name)
{
    if (json->after_value)
        put(json, ",");
    json->after_value = true;
    if (name != NULL) {
        put_string(json, name);
        put(json, ":");
    }
}

void json_open(struct json *json, const char *name, char bracket)
{
    begin_value(json, name);
    json->failed |= !buffer_add(json->to, &bracket, 1);
    json->after_value = false;
}

void json_close(struct json *json, char bracket)
{
    json->failed |= !buffer_add(json->to, &bracket, 1);
    json->after_value = true;
}

void json_text(struct json *json, const char *name, const char *text)
{
    begin_value(json, name);
    if (text != NULL)
        put_string(json, text);
    else
        put(json, "null");
}

void json_number(struct json *json, const char *name, int64_t number)
{
    begin_value(json, name);
    json->failed |= !buffer_add_number(json->to, number);
}

void json_bool(struct json *json, const char *name, bool value)
{
    begin_value(json, name);
    put(json, value ? "true" : "false");
}
