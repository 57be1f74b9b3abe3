#include "config.h"

#include "base/json.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

#define PRINT(json, ...) ((json)->failed |= !buffer_printf((json)->to, __VA_ARGS__))

static void put_string(struct json *json, const char *text)
{
    PRINT(json, "\"");
    while (*text != '\0') {
        uint32_t code = 0;
        const size_t length = text_character(text, &code);
        if (code == '"' || code == '\\')
            PRINT(json, "\\%c", (int)code);
        else if (code == '<' || code == '>' || !text_is_printable(code))
            PRINT(json, "\\u%04" PRIx32, code);
        else
            json->failed |= !buffer_add(json->to, text, length);
        text += length;
    }
    PRINT(json, "\"");
}

static void begin_value(struct json *json, const char *name)
{
    if (json->after_value)
        PRINT(json, ",");
    json->after_value = true;
    if (name != NULL) {
        put_string(json, name);
        PRINT(json, ":");
    }
}

void json_open(struct json *json, const char *name, char bracket)
{
    begin_value(json, name);
    PRINT(json, "%c", bracket);
    json->after_value = false;
}

void json_close(struct json *json, char bracket)
{
    PRINT(json, "%c", bracket);
    json->after_value = true;
}

void json_text(struct json *json, const char *name, const char *text)
{
    begin_value(json, name);
    if (text != NULL)
        put_string(json, text);
    else
        PRINT(json, "null");
}

void json_number(struct json *json, const char *name, int64_t number)
{
    begin_value(json, name);
    PRINT(json, "%" PRId64, number);
}

void json_bool(struct json *json, const char *name, bool value)
{
    begin_value(json, name);
    PRINT(json, "%s", value ? "true" : "false");
}
