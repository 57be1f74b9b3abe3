/* checkup_handler.c: whether a handler could serve. No request is sent and no program is run: a
 * FastCGI handler is only asked for its limits, which the protocol provides for. */
#include "config.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "ctl/live/call.h"
#include "ctl/live/checkup.h"
#include "proto/fcgi.h"

#define PATIENCE_MS (5 * SECOND_MS)

/* Returns 0 or an errno; EPROTO if the answer is of another protocol. libfcgi and uwsgi wait
 * for a request after the question, so the connection is half-closed to free their worker. */
static int ask_for_values(int fd, int64_t patience_ms)
{
    static const char question[] = "\016\000" FCGI_MAX_CONNS;
    struct buffer buffer = {0};
    struct fcgi_record record;

    ctl_must(fcgi_put(&buffer, FCGI_GET_VALUES, 0, question, sizeof question - 1) ? &buffer : NULL);
    int error = call_send(fd, &buffer, patience_ms);
    shutdown(fd, SHUT_WR);
    while (error == 0 && buffer_length(&buffer) < FCGI_HEADER_LEN)
        error = call_receive(fd, &buffer, patience_ms);
    if (error == 0 && fcgi_peek(&buffer, &record) == PARSE_BAD)
        error = EPROTO;
    buffer_clear(&buffer);
    return error;
}

static void check_fastcgi(struct checkup *checkup, const struct handler *handler)
{
    const char *where = handler->fastcgi.text;
    int fd = -1;

    if (handler->fastcgi.port == 0 &&
        !checkup_rights(checkup, where, RIGHT_WRITE,
                        "for php-fpm, set listen.owner or listen.group in its pool"))
        return;
    int error = call_connect(&handler->fastcgi, PATIENCE_MS, &fd);
    if (error != 0) {
        checkup_note(checkup, GRADE_PROBLEM, "cannot connect to %s: %s; %s", where, strerror(error),
                     error == EACCES   ? "run stintctl as root or as stintd's user"
                     : error == EAGAIN ? "it takes no more connections, so it needs more workers"
                                       : "start the application, or mend fastcgi");
        return;
    }
    /* The daemon's kept connections may hold every worker. */
    const bool kept = handler->keepalive > 0;
    error = ask_for_values(fd, kept ? SECOND_MS : PATIENCE_MS);
    close(fd);
    if (error == EPROTO)
        checkup_note(checkup, GRADE_PROBLEM,
                     "what answers on %s is not FastCGI; name the socket of the application, not "
                     "that of a web server",
                     where);
    else if (error == ETIMEDOUT && !kept)
        checkup_note(checkup, GRADE_WARNING,
                     "%s takes connections, but was silent for 5s; see whether all its workers are "
                     "busy, and whether it speaks FastCGI",
                     where);
    else
        checkup_note(checkup, GRADE_OK, "%s %s", where,
                     error == 0 ? "answers" : "takes connections");
}

/* The kernel reports a missing interpreter as if the script itself were missing. */
static bool check_interpreter(struct checkup *checkup, const char *path)
{
    char line[256] = "";
    struct stat status;
    FILE *file = fopen(path, "r");
    const bool is_script =
        file != NULL && fgets(line, sizeof line, file) && text_starts(line, "#!");

    if (file != NULL)
        fclose(file);
    if (!is_script)
        return true;
    char *interpreter = line + 2 + strspn(line + 2, TEXT_BLANKS);
    interpreter[strcspn(interpreter, TEXT_BLANKS "\n")] = '\0';
    if (strchr(interpreter, '\r') != NULL)
        checkup_note(checkup, GRADE_PROBLEM,
                     "the #! line of %s ends in a carriage return; save it with Unix line ends",
                     path);
    else if (*interpreter == '/' && stat(interpreter, &status) != 0)
        checkup_note(checkup, GRADE_PROBLEM, "%s needs %s: %s; install that, or mend the #! line",
                     path, interpreter, strerror(errno));
    else
        return checkup_rights(checkup, path, RIGHT_READ, "a script must be readable too");
    return false;
}

static void check_cgi(struct checkup *checkup, const char *path, bool folder)
{
    const char *setting = folder ? "cgi_root" : "cgi";
    struct stat status;

    if (!checkup_rights(checkup, path, RIGHT_RUN, "give it the x bit for that user, with chmod"))
        return;
    if (stat(path, &status) != 0)
        checkup_note(checkup, GRADE_PROBLEM, "%s: %s; install it, or mend %s", path,
                     strerror(errno), setting);
    else if (folder ? !S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode))
        checkup_note(checkup, GRADE_PROBLEM,
                     "%s is not a %s; cgi names one program, and cgi_root a folder of them", path,
                     folder ? "folder" : "program");
    else if ((status.st_mode & 0111) == 0)
        checkup_note(checkup, GRADE_PROBLEM, "%s is not executable; give it the x bit, with chmod",
                     path);
    else if (folder || check_interpreter(checkup, path))
        checkup_note(checkup, GRADE_OK, "%s can be %s", path, folder ? "entered" : "run");
}

/* Web servers follow such a link, and the gateway does not. Folders below are not searched. */
static void check_links(struct checkup *checkup, const char *root)
{
    char real_root[PATH_MAX];
    char real[PATH_MAX];
    DIR *folder = realpath(root, real_root) != NULL ? opendir(root) : NULL;

    if (folder == NULL)
        return;
    const size_t length = strcmp(real_root, "/") == 0 ? 0 : strlen(real_root);
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        const char *path =
            ctl_must(arena_printf(&checkup->ctl->arena, "%s/%s", root, entry->d_name));

        if (entry->d_name[0] != '.' && realpath(path, real) != NULL &&
            (strncmp(real, real_root, length) != 0 ||
             (real[length] != '/' && real[length] != '\0')))
            checkup_note(
                checkup, GRADE_WARNING,
                "%s leads out of cgi_root, so this handler answers 404 for it; if the site "
                "uses it, give it an earlier handler with cgi =",
                path);
    }
    closedir(folder);
}

void checkup_handler(struct checkup *checkup, const struct handler *handler)
{
    checkup->subject = ctl_must(arena_printf(&checkup->ctl->arena, "handler %s", handler->name));
    if (handler->kind == HANDLER_CGI)
        check_cgi(checkup, handler->cgi, false);
    else if (handler->kind == HANDLER_CGI_ROOT)
        check_cgi(checkup, handler->cgi_root, true);
    else if (handler->kind == HANDLER_FASTCGI)
        check_fastcgi(checkup, handler);
    else
        checkup_note(checkup, GRADE_OK, "built in");
    if (handler->kind == HANDLER_CGI_ROOT)
        check_links(checkup, handler->cgi_root);
}
