/* checkup_url.c: whether the web server sends a page through stintd, and in which way. */
#include "config.h"

#include "ctl/live/checkup.h"
#include "proto/head.h"
#include "proto/probe.h"

/* Empty if the answer has no such header. */
static struct span field_of(const struct fetched *page, const char *name)
{
    struct span rest = span_of(page->head);
    struct span value;

    return head_next_field(&rest, name, &value) ? span_trim(value) : span_of("");
}

static void explain_bypass(struct checkup *checkup, const struct fetched *page)
{
    const struct span location = field_of(page, "Location");

    if (location.length > 0)
        checkup_note(checkup, GRADE_PROBLEM,
                     "it is redirected to %.*s before stintd is asked; check that URL",
                     (int)location.length, location.text);
    else if (page->status == 401)
        checkup_note(checkup, GRADE_PROBLEM,
                     "the web server wants a password before stintd is asked; give one with -H "
                     "'Authorization: ...'");
    else if (page->status >= 400)
        checkup_note(checkup, GRADE_PROBLEM,
                     "it did not go through stintd, and got %d; see that the page exists and "
                     "stintd runs, and read the web server's error log",
                     page->status);
    else
        checkup_note(checkup, GRADE_PROBLEM,
                     "it got %d and did not go through stintd, so no limit applies; see that the "
                     "web server's lines cover it, "
                     "that no SetHandler in <If> or .htaccess overrules them, and that the running "
                     "stintd is this version",
                     page->status);
}

const char *checkup_url(struct checkup *checkup, struct fetch *fetch)
{
    static const char *const ways[][2] = {{PROBE_FORWARDING, "forwarding"},
                                          {PROBE_AUTHORIZER, "lighttpd's authorizer"},
                                          {PROBE_MODULE, "mod_stintd"}};
    const struct fetched page = fetch_get(checkup->ctl, fetch);

    checkup->subject = "page";
    fetch_add_header(checkup->ctl, fetch, PROBE_HEADER ": 1");
    const struct fetched probe = page.status != 0 ? fetch_get(checkup->ctl, fetch) : page;
    if (probe.status == 0) {
        checkup_note(checkup, GRADE_PROBLEM,
                     "cannot fetch it from %s: %s; see that the web server listens there",
                     fetch->server.text, probe.trouble);
        return NULL;
    }
    const struct span way = field_of(&probe, PROBE_HEADER);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        if (!span_is(way, ways[i][0]))
            continue;
        checkup_note(checkup, page.status >= 500 ? GRADE_WARNING : GRADE_OK,
                     "it went through stintd, by %s, and got %d%s", ways[i][1], page.status,
                     page.status >= 500 ? "; read stintd's log and the web server's" : "");
        return ways[i][0];
    }
    if (!span_is(way, PROBE_NO_HANDLER)) {
        explain_bypass(checkup, &page);
        return NULL;
    }
    checkup_note(checkup, GRADE_PROBLEM,
                 "it went through stintd, but no handler matches it; stintctl explain says why");
    return PROBE_FORWARDING;
}
