/* question.h: what a front asks about a request, and what it can tell afterwards. */
#ifndef STINTD_ADMIT_QUESTION_H
#define STINTD_ADMIT_QUESTION_H

#include <stdbool.h>

/* For all but the first, the gateway gives only a verdict, and the web server runs the page. */
enum question_kind {
    QUESTION_FORWARD,    /* serve it, through a handler */
    QUESTION_PAGE,       /* may it run? */
    QUESTION_ERROR_PAGE, /* the same for an error page: it takes slots, but spends no rate */
    QUESTION_PASSWORD,   /* may its password be checked? Only bans and limits on 401 say no */
    QUESTION_BUILTIN     /* there is no such file; serve it if it is a built-in page */
};

/* A zeroed struct is a request to forward. */
struct question {
    enum question_kind kind;
    /* mod_stintd asks, and not an authorizer. It can show a built-in page and report the end, and
     * its SERVER_NAME is the virtual host's own. */
    bool from_module;
    bool foreign_host; /* the Host header is none of the virtual host's names */
    int workers;       /* how many requests the web server can have in progress; 0 if unknown */
};

#endif
