#include "config.h"

#include "ctl/live/fetch.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "ctl/live/call.h"
#include "proto/head.h"

#define PATIENCE_MS (20 * SECOND_MS)
#define NO_CURL 127
#define TEXT(ctl, ...) ((char *)ctl_must(arena_printf(&(ctl)->arena, __VA_ARGS__)))

void fetch_add_header(struct ctl *ctl, struct fetch *fetch, const char *header)
{
    struct strings *list = &fetch->headers;

    list->items = ctl_must(arena_grow(&ctl->arena, list->items, list->count, sizeof *list->items));
    list->items[list->count++] = header;
}

/* An address is this host's if a socket can be bound to it. Writes the first on which the
 * web server listens. */
static bool find_own_address(struct endpoint *named, char text[ENDPOINT_HOST_SIZE])
{
    struct endpoint own;

    if (endpoint_resolve(named) != NULL)
        return false;
    for (const struct socket_address *at = named->addresses; at < named->addresses + named->count;
         at++) {
        struct addrinfo *found = NULL;
        if (getnameinfo((const struct sockaddr *)&at->storage, at->length, text, ENDPOINT_HOST_SIZE,
                        NULL, 0, NI_NUMERICHOST) != 0 ||
            getaddrinfo(text, NULL, NULL, &found) != 0)
            continue;
        const int fd = socket_open(at);
        bool usable = fd >= 0 && bind(fd, found->ai_addr, found->ai_addrlen) == 0;
        int connection = -1;
        freeaddrinfo(found);
        if (fd >= 0)
            close(fd);
        usable = usable && endpoint_set_host(&own, text, named->port) == NULL &&
                 call_connect(&own, PATIENCE_MS, &connection) == 0;
        if (usable)
            return close(connection) == 0;
    }
    return false;
}

const char *fetch_prepare(struct ctl *ctl, struct fetch *fetch)
{
    const char *url = fetch->url;
    char address[ENDPOINT_HOST_SIZE];
    struct endpoint named;

    for (const char *at = url; *at != '\0'; at++)
        if ((unsigned char)*at <= ' ')
            return "has a blank or a control character; write it as %20 or the like";
    fetch->https = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!fetch->https && strncasecmp(url, "http://", strlen("http://")) != 0 && *url != '/')
        return "must start with http://, https:// or /";
    const char *rest = *url == '/' ? TEXT(ctl, "localhost%s", url) : strchr(url, '/') + 2;
    const size_t length = strcspn(rest, "/?#");
    fetch->authority = TEXT(ctl, "%.*s", (int)length, rest);
    rest += length;
    fetch->target = TEXT(ctl, "%s%.*s", *rest == '/' ? "" : "/", (int)strcspn(rest, "#"), rest);
    if (endpoint_parse(&named, fetch->authority, fetch->https ? 443 : 80) != NULL)
        return "has no valid host and port; give a password with -H";
    return endpoint_set_host(&fetch->server,
                             find_own_address(&named, address) ? address : "127.0.0.1", named.port);
}

/* Reads up to the blank line after the headers. */
static struct fetched read_head(struct ctl *ctl, int fd)
{
    const int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS;
    char *head = ctl_must(arena_alloc(&ctl->arena, HEAD_MAX_SIZE + 1));
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    char *end = NULL;

    for (size_t length = 0; (end = strstr(head, "\r\n\r\n")) == NULL;) {
        if (poll(&readable, 1, (int)max64(deadline_ms - clock_steady_ms(), 0)) == 0)
            return (struct fetched){.trouble = "it did not answer within 20s"};
        const ssize_t count = read(fd, head + length, HEAD_MAX_SIZE - length);
        if (count <= 0)
            break;
        length += (size_t)count;
    }
    const long status =
        end != NULL && text_starts(head, "HTTP/") ? strtol(head + strcspn(head, " "), NULL, 10) : 0;
    if (status < 100 || status > 999)
        return (struct fetched){.trouble = "it gave no HTTP answer"};
    end[strlen("\r\n")] = '\0';
    return (struct fetched){(int)status, strchr(head, '\n') + 1, NULL};
}

static struct fetched get_plain(struct ctl *ctl, const struct fetch *fetch)
{
    const char *request = TEXT(ctl, "GET %s HTTP/1.1\r\nConnection: close\r\n", fetch->target);
    bool has_host = false;
    int fd = -1;
    const int error = call_connect(&fetch->server, PATIENCE_MS, &fd);

    if (error != 0)
        return (struct fetched){.trouble = strerror(error)};
    for (size_t i = 0; i < fetch->headers.count; i++) {
        request = TEXT(ctl, "%s%s\r\n", request, fetch->headers.items[i]);
        has_host |= strncasecmp(fetch->headers.items[i], "Host:", strlen("Host:")) == 0;
    }
    request = has_host ? TEXT(ctl, "%s\r\n", request)
                       : TEXT(ctl, "%sHost: %s\r\n\r\n", request, fetch->authority);
    const struct fetched page = send(fd, request, strlen(request), 0) == (ssize_t)strlen(request)
                                    ? read_head(ctl, fd)
                                    : (struct fetched){.trouble = "it did not take the request"};
    close(fd);
    return page;
}

static char **curl_command(struct ctl *ctl, const struct fetch *fetch)
{
    static const char *const usual[] = {"curl", "-q", "-sSkg", "--path-as-is", "--noproxy",
                                        "*",    "-D", "-",     "-o",           "/dev/null"};
    char **words = ctl_must(
        arena_alloc(&ctl->arena, (COUNT_OF(usual) + fetch->headers.count + 4) * sizeof *words));
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(usual); i++)
        words[count++] = TEXT(ctl, "%s", usual[i]);
    for (size_t i = 0; i < fetch->headers.count; i++)
        words[count++] = TEXT(ctl, "-H%s", fetch->headers.items[i]);
    words[count++] = TEXT(ctl, "--connect-to");
    words[count++] = TEXT(ctl, "::%s", fetch->server.text);
    words[count] = TEXT(ctl, "https://%s%s", fetch->authority, fetch->target);
    return words;
}

static struct fetched get_by_curl(struct ctl *ctl, const struct fetch *fetch)
{
    char **command = curl_command(ctl, fetch);
    int ends[2];
    int status = 0;
    const pid_t pid = pipe(ends) == 0 ? fork() : -1;

    if (pid < 0)
        return (struct fetched){.trouble = strerror(errno)};
    if (pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execvp(command[0], command);
        _exit(NO_CURL);
    }
    close(ends[1]);
    struct fetched page = read_head(ctl, ends[0]);
    kill(pid, SIGTERM);
    close(ends[0]);
    if (waitpid(pid, &status, 0) == pid && WIFEXITED(status) && WEXITSTATUS(status) == NO_CURL)
        page.trouble = "an https URL needs the program curl";
    return page;
}

struct fetched fetch_get(struct ctl *ctl, const struct fetch *fetch)
{
    return fetch->https ? get_by_curl(ctl, fetch) : get_plain(ctl, fetch);
}
