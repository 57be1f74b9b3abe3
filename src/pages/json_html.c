#include "config.h"

#include "pages/json_html.h"

/* `at` is the opening quote. Returns what follows the closing one. */
static const char *end_of_string(const char *at)
{
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

/* The writer has already spelt < and > as \uXXXX. A member's name gets spaces for underscores. */
static bool add_string(const char *at, bool is_name, struct buffer *to)
{
    bool added = true;

    for (at++; added && *at != '"'; at++) {
        if (at[0] == '\\' && at[1] == 'u') {
            added = buffer_printf(to, "&#x%.4s;", at + 2);
            at += strlen("uXXXX");
            continue;
        }
        at += *at == '\\';
        added = *at == '&' ? buffer_add_text(to, "&amp;")
                           : buffer_add(to, is_name && *at == '_' ? " " : at, 1);
    }
    return added;
}

static bool add_name(const char *at, bool is_heading, struct buffer *to)
{
    return buffer_add_text(to, is_heading ? "\n<h2>" : " <small>") && add_string(at, true, to) &&
           buffer_add_text(to, is_heading ? "</h2>" : "</small>&nbsp;");
}

bool json_to_html(struct span json, struct buffer *to)
{
    const char *at = json.text;
    bool added = true;
    int depth = 0;

    while (added && at < json.text + json.length) {
        const char *next = *at == '"' ? end_of_string(at) : at + 1;
        if (*at == '"' && *next == ':') {
            const bool is_empty = next[1] == '[' && next[2] == ']';
            added = is_empty || add_name(at, depth == 1 && (next[1] == '[' || next[1] == '{'), to);
        } else if (*at == '"') {
            added = add_string(at, false, to);
        } else if (*at == '{' || *at == '[') {
            depth++;
            added = *at == '[' || buffer_add_text(to, "\n<p>");
        } else if (*at == '}' || *at == ']') {
            depth--;
        } else if (*at != ':') {
            added = buffer_add(to, *at == ',' ? " " : at, 1);
        }
        at = next;
    }
    return added;
}
