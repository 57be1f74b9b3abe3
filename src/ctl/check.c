/* check.c: follows a request's way from the web server to the handlers and Redis, and names the
 * cause and the cure of what would stop it. */
#include "config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "admit/admit.h"
#include "conf/data_file.h"
#include "ctl/commands.h"
#include "ctl/live/checkup.h"
#include "ctl/live/daemon.h"

static bool check_file(struct checkup *checkup, enum conf_role role)
{
    struct ctl *ctl = checkup->ctl;
    struct report *report = ctl_must(calloc(1, sizeof *report));

    checkup->subject = "configuration";
    ctl_load_into(ctl, role, report);
    for (size_t i = 0; ctl->conf != NULL && i < ctl->conf->data_file_count; i++)
        report_append(report, &ctl->conf->data_files[i]->report);
    const bool sound = report->errors == 0;
    for (size_t i = 0; i < report->count; i++)
        checkup_note(checkup, report->findings[i].is_error ? GRADE_PROBLEM : GRADE_WARNING, "%s",
                     report->findings[i].text);
    if (report->omitted > 0)
        checkup_note(checkup, sound ? GRADE_WARNING : GRADE_PROBLEM, "and at least %zu more",
                     report->omitted);
    report_free(report);
    free(report);
    if (ctl->conf == NULL || !sound)
        return false;
    checkup_note(checkup, GRADE_OK, "%s has no mistake", ctl->path);
    for (size_t i = 0; i < ctl->conf->lacking.count; i++)
        checkup_note(checkup, GRADE_WARNING,
                     "%s uses ${%s}, which is not set here; see that the gateway has it",
                     ctl->conf->lacking.items[i].name, ctl->conf->lacking.items[i].value);
    return true;
}

/* Only warnings, so that a check can come before the start. Returns whether it is running. */
static bool check_daemon(struct checkup *checkup)
{
    struct ctl *ctl = checkup->ctl;
    struct daemon daemon;
    bool running = daemon_open(&daemon, &ctl->conf->control);

    checkup->subject = "daemon";
    daemon_send(&daemon, "status");
    running = running && daemon_answer(&daemon);
    if (running) {
        checkup->gateway = account_with_id(&ctl->arena, (uid_t)daemon.numbers[1]);
        checkup_note(checkup, GRADE_OK, "running as %s, process %" PRId64, checkup->gateway.name,
                     daemon.numbers[0]);
    } else if (ctl->conf->control.count > 0 || ctl->conf->listen.count > 0 ||
               !conf_shares_counts(ctl->conf)) {
        checkup_note(checkup, GRADE_WARNING, "%s%s", daemon.trouble,
                     !daemon.absent ? ""
                     : conf_shares_counts(ctl->conf)
                         ? "; start it, unless stint.fcgi serves this site"
                         : "; start it");
    }
    if (running && daemon.numbers[2] != 0)
        checkup_note(checkup, GRADE_WARNING,
                     "its configuration has changed since it was read; run stintctl reload");
    daemon_close(&daemon);
    return running;
}

static bool guess_web_user(struct account *account)
{
    static const char *const names[] = {"www-data", "apache", "lighttpd", "nginx",
                                        "wwwrun",   "http",   "www",      "_www"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (account_named(names[i], account))
            return true;
    return false;
}

static void check_socket(struct checkup *checkup, const struct account *web, bool guessed,
                         bool running)
{
    const struct endpoint *listen = &checkup->ctl->conf->listen;
    struct stat status;
    bool in_folder = false;

    checkup->subject = "socket";
    if (listen->count == 0 || listen->port != 0)
        return;
    const char *obstacle = web != NULL ? rights_obstacle(&checkup->ctl->arena, web, listen->text,
                                                         RIGHT_WRITE, &in_folder)
                                       : NULL;
    const bool exists = stat(listen->text, &status) == 0;
    if (obstacle != NULL)
        checkup_note(checkup, guessed ? GRADE_WARNING : GRADE_PROBLEM,
                     "a web server that runs as %s may not connect to %s, since %s; %s%s",
                     web->name, listen->text, obstacle,
                     in_folder
                         ? "let that user into the folder"
                         : "set listen_group to a group of that user and listen_mode to 0660, "
                           "then restart stintd",
                     guessed ? "; if it has another user, name that with --web-user" : "");
    else if (running && !exists)
        checkup_note(checkup, GRADE_PROBLEM, "%s is not there; restart stintd", listen->text);
    else if (exists && web != NULL)
        checkup_note(checkup, GRADE_OK, "%s may connect to %s", web->name, listen->text);
    else if (exists)
        checkup_note(checkup, GRADE_WARNING,
                     "the web server's user is not known; name it with --web-user");
}

/* Root reads them at the start, so only a reload would fail. */
static void check_readable(struct checkup *checkup, const char *path)
{
    bool in_folder = false;
    const char *obstacle =
        rights_obstacle(&checkup->ctl->arena, &checkup->gateway, path, RIGHT_READ, &in_folder);

    checkup->subject = "configuration";
    if (obstacle != NULL)
        checkup_note(checkup, GRADE_WARNING,
                     "the gateway's user, %s, cannot read changes to %s, since %s; let that user's "
                     "group read it",
                     checkup->gateway.name, path, obstacle);
}

/* The same holds for the log, which a reload opens again. */
static void check_log(struct checkup *checkup, const char *path)
{
    struct arena *arena = &checkup->ctl->arena;
    bool in_folder = false;

    /* What /dev/stdout is here says nothing about the daemon's. */
    if (path == NULL || text_equal(path, "stderr") || text_equal(path, "syslog") ||
        text_starts(path, "/dev/") || text_starts(path, "/proc/"))
        return;
    const char *obstacle = rights_obstacle(arena, &checkup->gateway, path, RIGHT_WRITE, &in_folder);
    checkup->subject = "log";
    if (obstacle != NULL)
        checkup_note(checkup, GRADE_WARNING,
                     "the gateway's user, %s, cannot open %s again after a rotation, since %s; %s",
                     checkup->gateway.name, path, obstacle,
                     in_folder ? "let that user into the folder" : "give the file to that user");
}

static void check_verdicts(struct checkup *checkup, const struct account *web)
{
    checkup->subject = "handlers";
    checkup_note(checkup, GRADE_OK,
                 "none forwards, so the daemon only gives verdicts, to mod_stintd or to "
                 "lighttpd's authorizer");
    if (web->name != NULL && text_equal(web->name, checkup->gateway.name))
        checkup_note(checkup, GRADE_WARNING,
                     "the daemon runs as %s, so a page in mod_php can stop it or lift bans; give "
                     "it a user of its own, and set listen_group",
                     web->name);
}

static void check_set_up(struct checkup *checkup, struct account *web)
{
    const struct conf *conf = checkup->ctl->conf;
    const bool guessed = web->name == NULL;

    checkup->gateway = account_with_id(&checkup->ctl->arena, geteuid());
    if (conf->listen.count == 0 && !guessed)
        checkup->gateway = *web;
    else if (conf->user != NULL)
        account_named(conf->user, &checkup->gateway);
    const bool running = conf->role != CONF_FOR_ONESHOT && check_daemon(checkup);
    for (size_t i = 0; i < conf->file_count; i++)
        check_readable(checkup, conf->files[i].path);
    for (size_t i = 0; i < conf->data_file_count; i++)
        check_readable(checkup, conf->data_files[i]->path);
    check_log(checkup, conf->log);
    check_socket(checkup, !guessed || guess_web_user(web) ? web : NULL, guessed, running);
    if (conf->redis.enabled)
        checkup_redis(checkup);
    if (conf->state != NULL)
        checkup_state(checkup);
    for (size_t i = 0; i < conf->handler_count; i++)
        checkup_handler(checkup, &conf->handlers[i]);
    if (conf->role != CONF_FOR_ONESHOT && admit_usual_question(conf).kind != QUESTION_FORWARD)
        check_verdicts(checkup, web);
}

static void take_headers(struct ctl *ctl, struct fetch *fetch)
{
    bool has_agent = false;

    for (const char *header; (header = ctl_take_option(ctl, "-H")) != NULL;) {
        const size_t name_length = strspn(header, TEXT_TOKEN);
        if (name_length == 0 || header[name_length] != ':' || strpbrk(header, "\r\n") != NULL)
            ctl_misuse(ctl, "-H needs a header, such as 'Host: example.org'");
        has_agent |= span_is((struct span){header, name_length}, "User-Agent");
        fetch_add_header(ctl, fetch, header);
    }
    if (!has_agent)
        fetch_add_header(ctl, fetch, "User-Agent: stintctl/" PACKAGE_VERSION);
}

static enum ctl_status run(struct ctl *ctl)
{
    const char *web_user = ctl_take_option(ctl, "--web-user");
    const bool oneshot = ctl_take_flag(ctl, "--stint-fcgi");
    struct account web = {.name = NULL};
    struct checkup checkup = {.ctl = ctl};
    struct fetch fetch = {.url = NULL};

    if (web_user != NULL && !account_named(web_user, &web))
        ctl_misuse(ctl, "there is no user \"%s\" on this host", web_user);
    take_headers(ctl, &fetch);
    if (!ctl_expect(ctl, 0, 1))
        return CTL_USAGE;
    fetch.url = ctl->count > 0 ? ctl->args[0] : NULL;
    const char *problem = fetch.url != NULL ? fetch_prepare(ctl, &fetch) : NULL;
    if (problem != NULL)
        return ctl_misuse(ctl, "the URL %s", problem);
    json_open(&ctl->out, "checks", '[');
    if (check_file(&checkup, oneshot ? CONF_FOR_ONESHOT : CONF_FOR_CTL))
        check_set_up(&checkup, &web);
    const char *way = fetch.url != NULL ? checkup_url(&checkup, &fetch) : NULL;
    json_close(&ctl->out, ']');
    if (fetch.url != NULL)
        json_text(&ctl->out, "through", way);
    json_number(&ctl->out, "warnings", checkup.grades[GRADE_WARNING]);
    json_number(&ctl->out, "problems", checkup.grades[GRADE_PROBLEM]);
    return checkup.grades[GRADE_PROBLEM] > 0 ? CTL_FINDING : CTL_FINE;
}

const struct command check_command = {
    "check", "[--web-user NAME] [--stint-fcgi] [-H HEADER] [URL]",
    "check the configuration, the sockets, Redis and each handler",
    "Names the cause and the cure of each problem, and then exits with 1. A warning alone,\n"
    "as for a daemon that is not running, exits with 0. No request is sent to a handler.\n"
    "With a URL, it also fetches that page from the web server on this host, and says\n"
    "whether it went through stintd.\n\n"
    "  --web-user NAME  whom the web server runs as; otherwise www-data, apache or the like\n"
    "  --stint-fcgi     judge the file as stint.fcgi does, which has no daemon\n"
    "  -H HEADER        send this header with the URL; may be repeated\n",
    run};
