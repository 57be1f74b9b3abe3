#include "config.h"

#include "base/log_json.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

#define NAME_SIZE 32
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz_" TEXT_DIGITS
/* As JSON writes them. They keep a line within what a pipe takes in one write. */
#define FIELD_MAX 512
#define SENTENCE_MAX 1536
#define DIGITS_MAX 18

/* These stay text even when they are all digits, so that a member always has one type. */
static const char *const text_fields[] = {"client", "key",     "plan",   "limit",      "block",
                                          "rate",   "handler", "host",   "method",     "path",
                                          "file",   "server",  "listen", "user_agent", "request_id",
                                          "class",  "version", "cause",  "message"};

static bool is_number(const char *name, const char *value)
{
    const char *digits = value + (*value == '-');

    if (!text_made_of(digits, TEXT_DIGITS) || strlen(digits) > DIGITS_MAX)
        return false;
    for (size_t i = 0; i < COUNT_OF(text_fields); i++)
        if (strcmp(name, text_fields[i]) == 0)
            return false;
    return true;
}

/* Undoes log_field's \xNN, since JSON has its own escapes. */
static void write_value(struct json *json, const char *name, struct span value, size_t room)
{
    char text[SENTENCE_MAX + 1];
    size_t length = 0;

    for (size_t i = 0; i < value.length; i++) {
        const bool escaped = value.length - i >= strlen("\\xNN") &&
                             text_starts(value.text + i, "\\x") &&
                             text_hex_byte(value.text + i + 2) > 0;
        const int c = escaped ? text_hex_byte(value.text + i + 2) : (unsigned char)value.text[i];
        const size_t most = c < ' ' || c > '~' || strchr("<>\"\\", c) ? strlen("\\uNNNN") : 1;
        if (most > room)
            break;
        room -= most;
        text[length++] = (char)c;
        i += escaped ? strlen("xNN") : 0;
    }
    text[length] = '\0';
    if (is_number(name, text))
        json_number(json, name, strtoll(text, NULL, 10));
    else
        json_text(json, name, strcmp(text, "-") != 0 ? text : NULL);
}

/* The length of the field's name that starts here, or 0. */
static size_t name_length(const char *at)
{
    const size_t length = strspn(at, NAME_CHARACTERS);

    return length < NAME_SIZE && at[length] == '=' ? length : 0;
}

/* A file's name may hold spaces, so a value runs up to the next field. */
static const char *value_end(const char *name, const char *value)
{
    const char *end = value + strcspn(value, " ");

    while (*end != '\0' && strcmp(name, "event") != 0 && name_length(end + 1) == 0)
        end += 1 + strcspn(end + 1, " ");
    return end;
}

void log_json_fields(struct json *json, const char *message)
{
    char name[NAME_SIZE];

    for (size_t length; (length = name_length(message)) > 0;) {
        const char *value = message + length + 1;
        memcpy(name, message, length);
        name[length] = '\0';
        if (*value == '"') {
            struct span rest = span_of(value + 1);
            rest.length -= rest.length > 0 && rest.text[rest.length - 1] == '"';
            write_value(json, name, rest, SENTENCE_MAX);
            return;
        }
        const char *end = value_end(name, value);
        write_value(json, name, (struct span){value, (size_t)(end - value)}, FIELD_MAX);
        message = end + (*end != '\0');
    }
    if (*message != '\0')
        write_value(json, "message", span_of(message), SENTENCE_MAX);
}
