/* stintd: the daemon. */
#include "config.h"

#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/log.h"
#include "base/log_file.h"
#include "cmd/process.h"
#include "conf/environment.h"
#include "front/server.h"

#define EXIT_USAGE 2

struct flags {
    const char *path;
    const char *pid_file;
    bool test, detach;
};

static void leave_with_usage(FILE *to, int status) NO_RETURN;

static void leave_with_usage(FILE *to, int status)
{
    fputs("usage: stintd [-c FILE] [-t] [-d] [-p FILE]\n"
          "  -c FILE  read this configuration, not " CONF_DEFAULT_PATH "\n"
          "  -t       check the configuration, and exit with 0 or 1\n"
          "  -d       detach, with a pid file and syslog\n"
          "  -p FILE  write the process id to this absolute path, not to pid_file\n"
          "  -V       print the version\n",
          to);
    exit(status);
}

static struct flags read_flags(int argc, char **argv)
{
    struct flags flags = {.path = CONF_DEFAULT_PATH};

    if (argc > 1 && strcmp(argv[1], "--help") == 0)
        leave_with_usage(stdout, EXIT_SUCCESS);
    const bool version = argc > 1 && strcmp(argv[1], "--version") == 0;
    for (int flag; (flag = version ? 'V' : getopt(argc, argv, "c:p:tdhV")) != -1;) {
        if (flag == 'c') {
            flags.path = optarg;
        } else if (flag == 'p' && *optarg == '/') {
            flags.pid_file = optarg;
        } else if (flag == 't') {
            flags.test = true;
        } else if (flag == 'd') {
            flags.detach = true;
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
    report_print(&report);
    if (report.errors > 0) {
        conf_release(conf);
        conf = NULL;
    }
    report_free(&report);
    return conf;
}

static bool write_pid_file(const struct conf *conf, const struct listener *listener,
                           const struct flags *flags)
{
    const char *named = flags->pid_file != NULL ? flags->pid_file : conf->pid_file;
    char beside_socket[sizeof listener->name + sizeof ".pid"];

    if (named != NULL || !flags->detach)
        return named == NULL || process_write_pid(named);
    snprintf(beside_socket, sizeof beside_socket, "%s.pid", listener->name);
    return process_write_pid(listener->file.inode != 0 ? beside_socket : RUNSTATEDIR "/stintd.pid");
}

static const char *usual_log(bool detach)
{
    return detach ? "syslog" : "stderr";
}

/* Opens the log before dropping root. Until start-up ends, errors also go to stderr. */
static bool prepare(const struct conf *conf, const struct listener *listener,
                    const struct flags *flags)
{
    const char *log = conf->log != NULL ? conf->log : usual_log(flags->detach);

    if ((flags->detach && !process_detach()) || !write_pid_file(conf, listener, flags))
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
    return conf->user == NULL || process_become(conf->user);
}

/* A signal that comes once the socket exists must wait for the server that can act on it. */
static void hold_signals(int how)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(how, &signals, NULL);
}

static bool serve(struct conf *conf, const struct flags *flags)
{
    struct listener listener;
    struct listener control;

    hold_signals(SIG_BLOCK);
    if (!listener_open(&listener, conf))
        return false;
    struct server *server = listener_open_control(&control, conf) && prepare(conf, &listener, flags)
                                ? server_new(conf, &listener, &control, usual_log(flags->detach))
                                : NULL;
    log_copy_to_stderr(false);
    if (server != NULL) {
        process_ready(text_equal(conf->log, "stderr"));
        hold_signals(SIG_UNBLOCK);
        server_run(server);
        hold_signals(SIG_BLOCK);
        server_free(server);
        log_info("event=stopped");
    } else {
        listener_remove(&control);
        listener_remove(&listener);
    }
    process_remove_pid();
    log_close();
    return server != NULL;
}

int main(int argc, char **argv)
{
    descriptors_fill_standard();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    const struct flags flags = read_flags(argc, argv);
    environment_read_beside(flags.path);
    struct conf *conf = load(&flags);
    if (conf == NULL)
        return EXIT_FAILURE;
    const bool well = flags.test ? printf("%s: ok\n", flags.path) > 0 : serve(conf, &flags);
    conf_release(conf);
    return well ? EXIT_SUCCESS : EXIT_FAILURE;
}
