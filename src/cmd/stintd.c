/* stintd: the daemon. */
#include "config.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/log.h"
#include "base/log_file.h"
#include "base/task.h"
#include "cmd/process.h"
#include "conf/environment.h"
#include "front/server.h"
#include "handler/spawner.h"

#define EXIT_USAGE 2
/* An idle old daemon is gone before -d returns. A busy one has a minute to finish. */
#define QUICK_EXIT_MS 100
#define SLOWEST_EXIT_MS (70 * SECOND_MS)
#define CHECK_EXIT_MS 10

struct flags {
    const char *path;
    const char *pid_file;
    bool test, detach, replace;
    char *const *argv;
};

static void leave_with_usage(FILE *to, int status) NO_RETURN;

static void leave_with_usage(FILE *to, int status)
{
    fputs("usage: stintd [-c FILE] [-t] [-d] [-r] [-p FILE]\n"
          "  -c FILE  read this configuration, not " CONF_DEFAULT_PATH "\n"
          "  -t       check the configuration, and exit with 0 or 1\n"
          "  -d       detach, with a pid file and syslog\n"
          "  -r       or --replace: take over from the running daemon, and lose no request\n"
          "  -p FILE  write the process id to this absolute path, not to pid_file\n"
          "  -V       print the version\n",
          to);
    exit(status);
}

static struct flags read_flags(int argc, char **argv)
{
    struct flags flags = {
        .path = CONF_DEFAULT_PATH, .replace = replace_is_successor(), .argv = argv};
    static char short_replace[] = "-r";

    if (argc > 1 && strcmp(argv[1], "--help") == 0)
        leave_with_usage(stdout, EXIT_SUCCESS);
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--replace") == 0)
            argv[i] = short_replace;
    const bool version = argc > 1 && strcmp(argv[1], "--version") == 0;
    for (int flag; (flag = version ? 'V' : getopt(argc, argv, "c:p:tdrhV")) != -1;) {
        if (flag == 'c') {
            flags.path = optarg;
        } else if (flag == 'p' && *optarg == '/') {
            flags.pid_file = optarg;
        } else if (flag == 't') {
            flags.test = true;
        } else if (flag == 'd') {
            flags.detach = true;
        } else if (flag == 'r') {
            flags.replace = true;
        } else if (flag == 'V') {
            puts(PACKAGE_STRING);
            exit(EXIT_SUCCESS);
        } else {
            leave_with_usage(flag == 'h' ? stdout : stderr,
                             flag == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
    }
    if (optind < argc)
        leave_with_usage(stderr, EXIT_USAGE);
    return flags;
}

static struct conf *load(const struct flags *flags)
{
    static const char as_root[] = "root cannot start a daemon with a CGI handler unless [stintd] "
                                  "names the user to run it, such as user = www-data";
    static struct report report;
    struct conf *conf = conf_load(flags->path, CONF_FOR_DAEMON, &report);
    const struct place whole = {flags->path, 0, NULL};
    const bool unsafe = conf != NULL && conf_runs_cgi(conf) && conf->user == NULL && geteuid() == 0;

    /* For -t only a warning: the file may be meant for stint.fcgi, or for another user. */
    if (unsafe && flags->test)
        report_warning(&report, whole, "%s", as_root);
    else if (unsafe)
        report_error(&report, whole, "%s", as_root);
    const bool as_json = conf != NULL && !flags->test && conf->log_format == LOG_AS_JSON;
    log_use_json(as_json);
    if (as_json)
        report_log(&report, true);
    else
        report_print(&report);
    if (report.errors > 0) {
        conf_release(conf);
        conf = NULL;
    }
    report_free(&report);
    return conf;
}

/* NULL if there is to be none. `socket_path` is NULL for TCP, or an inherited socket. */
static const char *pid_file_of(const struct conf *conf, const char *socket_path,
                               const struct flags *flags)
{
    static char beside_socket[PATH_MAX];
    const char *named = flags->pid_file != NULL ? flags->pid_file : conf->pid_file;

    if (named != NULL || !flags->detach)
        return named;
    if (socket_path == NULL)
        return RUNSTATEDIR "/stintd.pid";
    snprintf(beside_socket, sizeof beside_socket, "%s.pid", socket_path);
    return beside_socket;
}

static const char *path_of(const struct listener *listener)
{
    return listener->fd >= 0 && listener->file.inode != 0 ? listener->name : NULL;
}

static const char *usual_log(bool detach)
{
    return detach ? "syslog" : "stderr";
}

/* Opens the log before dropping root. Until start-up ends, errors also go to stderr. */
static bool prepare(const struct conf *conf, const struct listener *listener,
                    const struct listener *control, struct replacement *replacement,
                    const struct flags *flags)
{
    const char *pid_file = pid_file_of(conf, path_of(listener), flags);
    const char *const files[] = {path_of(listener), path_of(control), pid_file};
    const char *log = conf->log != NULL ? conf->log : usual_log(flags->detach);

    if ((flags->detach && !process_detach()) ||
        (pid_file != NULL && !process_write_pid(pid_file, replacement->old_pid != 0)))
        return false;
    const struct passwd *user = conf->user != NULL ? getpwnam(conf->user) : NULL;
    if (user != NULL)
        log_file_set_owner(user->pw_uid, user->pw_gid);
    if (!log_open(log)) {
        log_error("event=fatal cause=\"cannot open the log %s: %s\"", log,
                  errno == ELOOP && geteuid() == 0
                      ? "root follows only its own symbolic links; name the file itself"
                      : strerror(errno));
        return false;
    }
    log_copy_to_stderr(true);
    if (conf->user == NULL && geteuid() == 0)
        log_error("event=exposed cause=\"it runs as root, and needs no such rights; set user\"");
    return replace_prepare(replacement, files, COUNT_OF(files)) &&
           (conf->user == NULL || process_become(conf->user));
}

/* A signal that comes once the socket exists must wait for the server that can act on it. */
static void hold_signals(int how)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(how, &signals, NULL);
}

/* Follows the old daemon's exit, which may take our pid file with it. */
struct exit_watch {
    struct task task;
    pid_t old_pid;
    int64_t since_ms;
    bool keep_stderr;
};

static void watch_exit(void *context)
{
    struct exit_watch *watch = context;
    const int64_t now_ms = clock_steady_ms();
    const bool old_runs = watch->old_pid != 0 && (kill(watch->old_pid, 0) == 0 || errno == EPERM);

    process_restore_pid();
    if (!old_runs || now_ms >= watch->since_ms + QUICK_EXIT_MS)
        process_ready(watch->keep_stderr);
    if (old_runs && now_ms < watch->since_ms + SLOWEST_EXIT_MS)
        task_wake_at(&watch->task, now_ms + CHECK_EXIT_MS);
}

static void run(struct server *server, const struct conf *conf, pid_t old_pid)
{
    struct exit_watch watch = {.old_pid = old_pid,
                               .since_ms = clock_steady_ms(),
                               .keep_stderr = text_equal(conf->log, "stderr")};

    task_init(&watch.task, server_loop(server), watch_exit, &watch);
    watch_exit(&watch);
    hold_signals(SIG_UNBLOCK);
    server_run(server);
    hold_signals(SIG_BLOCK);
    task_cancel(&watch.task);
}

static bool serve(struct conf *conf, const struct flags *flags)
{
    const char *socket_path = conf->listen.port == 0 ? conf->listen.host : NULL;
    struct replacement replacement = {.old_pid = 0};
    struct listener listener;
    struct listener control;
    struct server *server = NULL;

    hold_signals(SIG_BLOCK);
    if ((flags->replace &&
         !replace_begin(&replacement, conf, pid_file_of(conf, socket_path, flags))) ||
        !listener_open(&listener, conf, &replacement))
        return false;
    if (listener_open_control(&control, conf, &replacement) &&
        prepare(conf, &listener, &control, &replacement, flags))
        server = server_new(conf, &listener, &control, usual_log(flags->detach),
                            listener.inherited && !flags->detach ? flags->argv : NULL);
    const bool ready = replace_end(&replacement, server != NULL);
    log_copy_to_stderr(false);
    if (ready)
        run(server, conf, replacement.old_pid);
    if (server != NULL)
        server_free(server);
    if (ready) {
        log_info("event=stopped");
    } else {
        listener_remove(&control);
        listener_remove(&listener);
    }
    process_remove_pid();
    log_close();
    return ready;
}

int main(int argc, char **argv)
{
    descriptors_fill_standard();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    spawner_main(argc, argv);
    launch_unblock_signals();

    const struct flags flags = read_flags(argc, argv);
    environment_read_beside(flags.path);
    struct conf *conf = load(&flags);
    if (conf == NULL)
        return EXIT_FAILURE;
    const bool well = flags.test ? printf("%s: ok\n", flags.path) > 0 : serve(conf, &flags);
    conf_release(conf);
    return well ? EXIT_SUCCESS : EXIT_FAILURE;
}
