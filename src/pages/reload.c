#include "config.h"

#include "pages/reload.h"

#include <string.h>

#include "admit/shield/cookie.h"

/* nginx answers 502 if the head of an answer outgrows its buffer, which is 4 KiB by default. */
#define URL_IN_HEADER_MAX 2000

bool reload_method_is(const struct vars *vars, const char *method)
{
    const char *first = vars_get(vars, "REDIRECT_REQUEST_METHOD");

    return first != NULL ? strcmp(first, method) == 0 : vars_method_is(vars, method);
}

const char *reload_url(const struct facts *facts, bool for_html)
{
    const char *sent = vars_filled(facts->vars, "REQUEST_URI");
    const char *uri = sent != NULL ? uri_without_origin(sent) : facts->paths.requested;
    const char *token = strstr(uri, SHIELD_TOKEN_PARAM "=");
    const bool has_token = token != NULL && token > uri && (token[-1] == '?' || token[-1] == '&') &&
                           strchr(token, '&') == NULL;
    const char *end = has_token ? token - 1 : uri + strlen(uri);
    char *url = arena_alloc(&facts->vars->arena, strlen("&amp;") * (size_t)(end - uri) + 2);
    char *out = url;

    if (url == NULL)
        return NULL;
    *out++ = '/';
    for (uri += strspn(uri, "/"); uri < end; uri++) {
        const unsigned char c = (unsigned char)*uri;
        if (c <= ' ' || c > '~' || strchr("\"#<>\\", c) != NULL) {
            *out++ = '%';
            *out++ = "0123456789ABCDEF"[c >> 4];
            *out++ = "0123456789ABCDEF"[c & 15];
        } else {
            *out++ = (char)c;
            for (const char *rest = for_html && c == '&' ? "amp;" : ""; *rest != '\0'; rest++)
                *out++ = *rest;
        }
    }
    return url;
}

/* Without a URL, a browser that shows a fragment only scrolls to it. The URL is relative, since a
 * proxy may have taken a prefix off the path. */
bool reload_add_header(const struct facts *facts, int64_t after_s, struct buffer *head)
{
    const char *url = reload_url(facts, false);

    if (url == NULL)
        return false;
    const char *last = url + strcspn(url, "?");
    while (*last != '/')
        last--;
    return buffer_add_text(head, "Refresh: ") && buffer_add_number(head, after_s) &&
           (strlen(last) > URL_IN_HEADER_MAX ||
            (buffer_add_text(head, "; url=.") && buffer_add_text(head, last))) &&
           buffer_add_text(head, "\r\n");
}

/* Its timer starts before that of the header, which stop() then cancels. */
bool reload_add_script(int64_t after_s, struct buffer *body)
{
    return buffer_add_text(body, "<script>if (location.hash) setTimeout(function () "
                                 "{ stop(); location.reload() }, ") &&
           buffer_add_number(body, after_s) && buffer_add_text(body, "000)</script>\n");
}
