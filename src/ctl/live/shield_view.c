#include "config.h"

#include "ctl/live/shield_view.h"

#include <inttypes.h>

#include "admit/shield/shield.h"
#include "ctl/live/daemon.h"

enum result { OVERLOADED, FLOODED, RANK, COST_MS };

static const char *encode(struct ctl *ctl, const char *text)
{
    char *encoded = ctl_must(arena_alloc(&ctl->arena, 3 * span_of(text).length + 1));

    for (char *out = encoded; *text != '\0'; text++) {
        if (*text > ' ' && *text <= '~' && *text != '%')
            *out++ = *text;
        else
            out += snprintf(out, sizeof "%XX", "%%%02X", (unsigned char)*text);
    }
    return encoded;
}

static bool ask(struct ctl *ctl, struct daemon *daemon, const struct admission *admission)
{
    static const char *const names[] = {"REQUEST_METHOD", "HTTP_HOST",   "REQUEST_URI",
                                        "SCRIPT_NAME",    "PATH_INFO",   "QUERY_STRING",
                                        "REMOTE_USER",    "HTTP_COOKIE", "SERVER_NAME"};
    const char *words = admission->shield->name;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = vars_get(admission->facts.vars, names[i]);
        if (value != NULL)
            words = ctl_must(
                arena_join(&ctl->arena, words, " ", names[i], "=", encode(ctl, value), JOIN_END));
    }
    if (!daemon_open(daemon, &ctl->conf->control))
        return false;
    daemon_send(daemon, "visit %s", words);
    return daemon_answer(daemon) && daemon->lines.count == 1 && daemon->numbers[RANK] < RANKS;
}

bool shield_view_tell(struct ctl *ctl, const struct admission *admission)
{
    const struct shield_conf *shield = admission->shield;
    struct daemon daemon;

    if (shield == NULL) {
        json_text(&ctl->out, "shield", NULL);
        return false;
    }
    const char *watches = shield->mode == MODE_WATCH ? " (only watches)" : "";
    const bool known = ask(ctl, &daemon, admission);
    const bool held = known && daemon.numbers[OVERLOADED] && daemon.numbers[FLOODED];
    const char *state = !known ? "unknown" : daemon.numbers[OVERLOADED] ? "overloaded" : "calm";

    json_open(&ctl->out, "shield", '{');
    json_text(&ctl->out, "name", shield->name);
    json_text(&ctl->out, "mode", shield->mode == MODE_WATCH ? "watch" : "enforce");
    json_text(&ctl->out, "state", state);
    if (known) {
        const enum rank by_cookie = (enum rank)daemon.numbers[RANK];
        const bool welcome = shield->welcome.given && by_cookie < RANK_WELCOME &&
                             facts_address_in(&admission->facts, &shield->welcome);
        const char *rank = rank_names[welcome ? RANK_WELCOME : by_cookie];
        json_text(&ctl->out, "class", daemon.lines.items[0]);
        json_bool(&ctl->out, "flooded", held);
        json_number(&ctl->out, "cost_ms", daemon.numbers[COST_MS]);
        json_text(&ctl->out, "rank", rank);
        ctl_say(ctl, "%-8s %s%s: the site is %s, and this visitor's rank is %s", "shield",
                shield->name, watches, state, rank);
        ctl_say(ctl, "%-8s %s costs %" PRId64 " ms, and is %s", "", daemon.lines.items[0],
                daemon.numbers[COST_MS], held ? "flooded" : "not flooded");
    } else {
        ctl_say(ctl, "%-8s %s%s: its state is unknown, since the daemon does not say", "shield",
                shield->name, watches);
    }
    json_close(&ctl->out, '}');
    daemon_close(&daemon);
    return held && shield->mode == MODE_ENFORCE;
}
