/* reload.h: gives a running gateway the current file: load, check, swap. A file with a mistake is
 * logged, and leaves the running rules alone. */
#ifndef STINTD_FRONT_RELOAD_H
#define STINTD_FRONT_RELOAD_H

#include "gateway/gateway.h"

/* A zeroed struct has seen no failure. */
struct change_watch {
    uint64_t failed_version;
    int64_t retry_ms;
    int64_t log_inode;
};

/* The daemon's reloads, for SIGHUP and stintctl. One that must read a large file ends later, and
 * requests are served meanwhile. Each also reopens the log, and names the settings that need a
 * restart. */
struct reloader {
    struct gateway *gateway;
    const struct conf *started_with;
    const char *usual_log;
    void (*after)(void *context); /* called as each one ends */
    void *context;

    struct task task;
    struct conf *draft; /* of the one under way, or NULL */
    uint64_t asked, ended;
    /* The outcome of the last that ended. */
    bool swapped;
    struct report report;
};

/* Once the first five members are set, and the rest zeroed. */
void reloader_start(struct reloader *reloader, struct event_base *loop);
void reloader_stop(struct reloader *reloader);
/* Returns the value that `ended` will have when the files, as they are now, have been loaded. */
uint64_t reloader_ask(struct reloader *reloader);
/* Whether that item of `fixed` has changed. */
bool reload_needs_restart(const struct conf *started_with, const struct conf *next, size_t item);
/* Whether a file has changed since it was read. */
bool reload_is_due(const struct conf *conf);
/* For stint.fcgi, which nobody can signal: reloads if a file has changed, and reopens a log file
 * that has been rotated. */
void reload_if_changed(struct gateway *gateway, struct change_watch *watch);
/* Opens the log that `conf` names, or else the usual one. Returns errno if the old one stays. */
int reload_log(const struct conf *conf, const char *usual_log);
/* As conf_load, but a file whose CGI programs stint.fcgi would run as root has a mistake. */
struct conf *reload_read(const char *path, enum conf_role role, struct report *report);

#endif
