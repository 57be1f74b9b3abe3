/* module.h: what mod_stintd and the daemon say to each other. Constants only, since the module
 * links nothing else of this project.
 *
 * It is FastCGI on a kept connection, in a role of our own. All that steers the daemon is in
 * BEGIN_REQUEST, where neither a client nor .htaccess can reach:
 *
 *     role (2 bytes), FCGI_KEEP_CONN, version, question, flags, MaxRequestWorkers (2 bytes)
 *
 * PARAMS are the CGI variables, but SERVER_NAME is always the virtual host's ServerName. While the
 * request waits, the daemon sends an empty STDERR record each second. Its answer, in STDOUT and
 * closed by END_REQUEST, is a CGI answer for the client, unless the first line is a verdict. The
 * headers after a verdict are for the page's answer. In both, "Variable-NAME: value" sets a
 * variable for the page and the access log.
 *
 * After MODULE_PASS_AND_REPORT the module sends lines in STDIN, and an empty record when the page
 * has ended. They get no answer. Closing the connection ends the request too. */
#ifndef STINTD_PROTO_MODULE_H
#define STINTD_PROTO_MODULE_H

#define MODULE_ROLE 0x5354
#define MODULE_VERSION 1

enum module_question {
    MODULE_ASKS_PAGE,       /* may this page run? */
    MODULE_ASKS_ERROR_PAGE, /* the same for an ErrorDocument, which spends no rate */
    MODULE_ASKS_PASSWORD,   /* may Apache check this request's password? */
    MODULE_ASKS_BUILTIN,    /* there is no such file; is it a built-in page? */
    MODULE_QUESTIONS
};

/* A flag: the Host header is none of the virtual host's names. */
#define MODULE_FOREIGN_HOST 1

#define MODULE_PASS "Stintd-Verdict: pass\r\n"
#define MODULE_PASS_AND_REPORT "Stintd-Verdict: report\r\n"
#define MODULE_VARIABLE "Variable-"

/* The lines of a report. The daemon ignores any other. */
#define MODULE_SAYS_COOKIE "cookie " /* and the value of one Set-Cookie; before the status */
#define MODULE_SAYS_STATUS "status " /* and the number; at the page's first output */
#define MODULE_SAYS_CLIENT "client"  /* the page now waits for the client to send or to read */
#define MODULE_SAYS_PAGE "page"      /* it runs again */

#endif
