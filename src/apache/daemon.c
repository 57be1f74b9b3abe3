/* daemon.c: each process keeps its own connections to the daemon, and all share what they know of
 * its health. A daemon that is absent costs no wait, so every request tries it. One that is silent
 * is left alone until it answers a probe. */
#include "apache/module.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include <apr_atomic.h>
#include <apr_shm.h>
#include <apr_thread_mutex.h>
#include <fastcgi.h>

#define SILENCE_MS 2000
#define LOOK_UP_MS 100  /* how often a waiting worker looks whether another has given up */
#define REPORT_MS 100   /* for room to send a report */
#define NEW_PROBE_MS 10 /* one request a second gives a new probe this long */
#define OLD_PROBE_MS 5000
#define KEPT_MAX 256
#define READ_SIZE 2048
#define ANSWER_MAX (64 << 20)
#define STILL_QUEUED (-1) /* beside the values of errno */

enum health { UP, ABSENT, SILENT };

struct shared {
    apr_uint32_t health, probed_at_s;
};

struct daemon {
    const char *name, *url;
    struct sockaddr_storage address;
    socklen_t address_length;
    struct shared *shared;
    server_rec *main_server;

    apr_thread_mutex_t *mutex; /* for all below */
    int kept[KEPT_MAX];
    int kept_count;
    int probe_fd;
    bool probe_sent;
    apr_int64_t probe_began_ms;
};

static apr_int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (apr_int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static const char *resolve(apr_pool_t *pool, struct daemon *daemon)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    char *host = NULL;
    char *scope = NULL;
    apr_port_t port = 0;

    if (apr_parse_addr_port(&host, &scope, &port, daemon->name, pool) != APR_SUCCESS ||
        host == NULL || port == 0)
        return "it takes the whole path of a socket, or HOST:PORT";
    const int error = getaddrinfo(host, apr_itoa(pool, port), &hints, &found);
    if (error != 0)
        return gai_strerror(error);
    memcpy(&daemon->address, found->ai_addr, found->ai_addrlen);
    daemon->address_length = found->ai_addrlen;
    daemon->url = apr_pstrcat(pool, "proxy:fcgi://", daemon->name, NULL);
    freeaddrinfo(found);
    return NULL;
}

const char *stintd_daemon_new(apr_pool_t *pool, const char *address, struct daemon **made)
{
    struct daemon *daemon = *made = apr_pcalloc(pool, sizeof *daemon);
    struct sockaddr_un *local = (struct sockaddr_un *)&daemon->address;

    daemon->name = strncmp(address, "unix:", 5) == 0 ? address + 5 : address;
    daemon->probe_fd = -1;
    if (*daemon->name != '/')
        return resolve(pool, daemon);
    if (strlen(daemon->name) >= sizeof local->sun_path)
        return "the path is too long for a socket";
    local->sun_family = AF_UNIX;
    apr_cpystrn(local->sun_path, daemon->name, sizeof local->sun_path);
    daemon->address_length = sizeof *local;
    daemon->url = apr_pstrcat(pool, "proxy:unix:", daemon->name, NULL);
    return NULL;
}

apr_status_t stintd_daemon_share(struct daemon *daemon, apr_pool_t *pool, server_rec *main_server)
{
    apr_shm_t *memory = NULL;

    if (daemon->shared != NULL)
        return APR_SUCCESS;
    const apr_status_t status = apr_shm_create(&memory, sizeof *daemon->shared, NULL, pool);
    if (status != APR_SUCCESS)
        return status;
    daemon->shared = apr_shm_baseaddr_get(memory);
    *daemon->shared = (struct shared){UP, 0};
    daemon->main_server = main_server;
    return apr_thread_mutex_create(&daemon->mutex, APR_THREAD_MUTEX_DEFAULT, pool);
}

static bool leads_to(const char *url, const char *place, const char *endings)
{
    return strncasecmp(url, place, strlen(place)) == 0 &&
           strchr(endings, url[strlen(place)]) != NULL;
}

/* The second is the name that the shipped snippets give to mod_proxy's worker. */
bool stintd_daemon_is_at(const struct daemon *daemon, const char *url)
{
    return leads_to(url, daemon->url, *daemon->name == '/' ? "|" : "/") ||
           leads_to(url, "proxy:fcgi://stintd", "/");
}

static enum health health_of(const struct daemon *daemon)
{
    return (enum health)apr_atomic_read32(&daemon->shared->health);
}

/* `error` is 0 if the daemon has answered. */
static void note_health(struct daemon *daemon, int error)
{
    const enum health health = error == 0 ? UP : error == ETIMEDOUT ? SILENT : ABSENT;

    if (health == health_of(daemon))
        return;
    const apr_uint32_t before = apr_atomic_xchg32(&daemon->shared->health, health);
    if (before != UP && health == UP)
        ap_log_error(APLOG_MARK, APLOG_NOTICE, 0, daemon->main_server,
                     "stintd at %s answers again, and its limits apply", daemon->name);
    else if (before == UP && health != UP)
        ap_log_error(APLOG_MARK, APLOG_ERR, error, daemon->main_server,
                     "stintd at %s gives no verdict%s; StintdOnFailure applies until it does",
                     daemon->name,
                     error == EACCES   ? " (is its listen_group the web server's group?)"
                     : error == EPROTO ? " (is it older than this module?)"
                                       : "");
}

static bool is_ready(int fd, short events, int wait_ms)
{
    struct pollfd wanted = {.fd = fd, .events = events};

    return poll(&wanted, 1, wait_ms) > 0;
}

/* The functions from here to `exchange` return 0 or a value of errno. */
static int await(const struct daemon *daemon, int fd, short events, apr_int64_t deadline_ms)
{
    while (!is_ready(fd, events, LOOK_UP_MS))
        if (now_ms() >= deadline_ms || health_of(daemon) == SILENT)
            return ETIMEDOUT;
    return 0;
}

/* A program that a page starts must not inherit the connection, or it would keep the slots. */
static int begin_connecting(const struct daemon *daemon, int *fd)
{
    const int on = 1;

    *fd = socket(daemon->address.ss_family, SOCK_STREAM, 0);
    if (*fd < 0)
        return errno;
    if (daemon->address.ss_family != AF_UNIX)
        setsockopt(*fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (fcntl(*fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(*fd, F_SETFL, O_NONBLOCK) == 0 &&
        (connect(*fd, (const struct sockaddr *)&daemon->address, daemon->address_length) == 0 ||
         errno == EINPROGRESS))
        return 0;
    const int error = errno;
    close(*fd);
    *fd = -1;
    return error;
}

/* EAGAIN means that a Unix socket's backlog is full. */
static int connect_to(const struct daemon *daemon, int *fd, apr_int64_t deadline_ms)
{
    int error = 0;

    while ((error = begin_connecting(daemon, fd)) == EAGAIN) {
        if (now_ms() >= deadline_ms || health_of(daemon) == SILENT)
            return ETIMEDOUT;
        apr_sleep(apr_time_from_msec(NEW_PROBE_MS));
    }
    return error != 0 ? error : await(daemon, *fd, POLLOUT, deadline_ms);
}

static int send_all(const struct daemon *daemon, int fd, const struct ap_varbuf *data,
                    apr_int64_t deadline_ms)
{
    int error = 0;

    for (apr_size_t sent = 0; sent < data->strlen && error == 0;) {
        const ssize_t count = send(fd, data->buf + sent, data->strlen - sent, MSG_NOSIGNAL);
        if (count >= 0)
            sent += (apr_size_t)count;
        else
            error = errno == EAGAIN ? await(daemon, fd, POLLOUT, deadline_ms) : errno;
    }
    return error;
}

static int read_more(const struct daemon *daemon, int fd, struct ap_varbuf *to)
{
    const int error = await(daemon, fd, POLLIN, now_ms() + SILENCE_MS);

    if (error != 0 || to->strlen > ANSWER_MAX)
        return error != 0 ? error : EMSGSIZE;
    ap_varbuf_grow(to, to->strlen + READ_SIZE);
    const ssize_t count = recv(fd, to->buf + to->strlen, to->avail - to->strlen, 0);
    if (count <= 0)
        return count == 0 ? ECONNRESET : errno == EAGAIN ? 0 : errno;
    to->strlen += (apr_size_t)count;
    to->buf[to->strlen] = '\0';
    return 0;
}

/* Gathers the content of STDOUT at the front of the buffer that the records are read into. */
static int receive(const struct daemon *daemon, int fd, struct ap_varbuf *answer,
                   apr_int64_t deadline_ms)
{
    apr_size_t content = 0;
    apr_size_t next = 0;
    int error = 0;

    for (answer->strlen = 0; error == 0;) {
        const unsigned char *record = (unsigned char *)answer->buf + next;
        const apr_size_t have = answer->strlen - next;
        const apr_size_t length =
            have >= FCGI_HEADER_LEN ? (apr_size_t)record[4] << 8 | record[5] : 0;
        if (have > 0 && record[0] != FCGI_VERSION_1)
            return EPROTO;
        if (have < FCGI_HEADER_LEN || have < FCGI_HEADER_LEN + length + record[6]) {
            error = now_ms() < deadline_ms ? read_more(daemon, fd, answer) : STILL_QUEUED;
            continue;
        }
        next += FCGI_HEADER_LEN + length + record[6];
        if (record[1] == FCGI_END_REQUEST) {
            answer->buf[answer->strlen = content] = '\0';
            return content > 0 ? 0 : EPROTO;
        }
        if (record[1] == FCGI_STDOUT) {
            memmove(answer->buf + content, record + FCGI_HEADER_LEN, length);
            content += length;
        }
    }
    return error;
}

/* Connects if `*fd` is -1, and closes it on a failure. */
static int exchange(const struct daemon *daemon, int *fd, const request_rec *r,
                    const struct ap_varbuf *question, struct ap_varbuf *answer)
{
    const apr_int64_t began_ms = now_ms();
    int error = *fd < 0 ? connect_to(daemon, fd, began_ms + SILENCE_MS) : 0;

    if (error == 0)
        error = send_all(daemon, *fd, question, began_ms + SILENCE_MS);
    if (error == 0)
        error = receive(daemon, *fd, answer, began_ms + apr_time_as_msec(r->server->timeout));
    if (error != 0 && *fd >= 0)
        close(*fd);
    if (error != 0)
        *fd = -1;
    return error;
}

static void drop_probe(struct daemon *daemon)
{
    if (daemon->probe_fd >= 0)
        close(daemon->probe_fd);
    daemon->probe_fd = -1;
    daemon->probe_sent = false;
}

/* Any news, even a closed connection, means that asking no longer costs a wait. */
static bool probe_has_news(struct daemon *daemon, int wait_ms)
{
    static const char get_values[FCGI_HEADER_LEN] = {FCGI_VERSION_1, FCGI_GET_VALUES};

    if (daemon->probe_fd < 0)
        return false;
    if (!daemon->probe_sent && is_ready(daemon->probe_fd, POLLOUT, wait_ms))
        daemon->probe_sent = send(daemon->probe_fd, get_values, FCGI_HEADER_LEN, MSG_NOSIGNAL) > 0;
    return daemon->probe_sent && is_ready(daemon->probe_fd, POLLIN, wait_ms);
}

static bool has_woken(struct daemon *daemon)
{
    const apr_int64_t now = now_ms();
    const apr_uint32_t second = (apr_uint32_t)(now / 1000);

    if (apr_thread_mutex_trylock(daemon->mutex) != APR_SUCCESS)
        return false;
    bool woken = now < daemon->probe_began_ms + OLD_PROBE_MS && probe_has_news(daemon, 0);
    if (!woken && (daemon->probe_fd < 0 || now >= daemon->probe_began_ms + OLD_PROBE_MS) &&
        apr_atomic_xchg32(&daemon->shared->probed_at_s, second) != second) {
        drop_probe(daemon);
        daemon->probe_began_ms = now;
        const int error = begin_connecting(daemon, &daemon->probe_fd);
        woken = error != 0 ? error != EAGAIN : probe_has_news(daemon, NEW_PROBE_MS);
    }
    if (woken) {
        drop_probe(daemon);
        apr_atomic_cas32(&daemon->shared->health, ABSENT, SILENT);
    }
    apr_thread_mutex_unlock(daemon->mutex);
    return woken;
}

int stintd_daemon_ask(struct daemon *daemon, request_rec *r, const struct ap_varbuf *question,
                      struct ap_varbuf *answer)
{
    if (health_of(daemon) == SILENT && !has_woken(daemon))
        return STINTD_FAILED;
    apr_thread_mutex_lock(daemon->mutex);
    int fd = daemon->kept_count > 0 ? daemon->kept[--daemon->kept_count] : -1;
    drop_probe(daemon);
    apr_thread_mutex_unlock(daemon->mutex);

    int error = exchange(daemon, &fd, r, question, answer);
    /* The daemon closes idle connections, and all of them when it is replaced. */
    if (error == EPIPE || error == ECONNRESET)
        error = exchange(daemon, &fd, r, question, answer);
    if (error == STILL_QUEUED)
        return STINTD_QUEUED_TOO_LONG;
    note_health(daemon, error);
    return error == 0 ? fd : STINTD_FAILED;
}

bool stintd_daemon_tell(struct daemon *daemon, int fd, const struct ap_varbuf *records)
{
    if (send_all(daemon, fd, records, now_ms() + REPORT_MS) == 0)
        return true;
    close(fd);
    return false;
}

void stintd_daemon_keep(struct daemon *daemon, int fd)
{
    apr_thread_mutex_lock(daemon->mutex);
    if (daemon->kept_count < KEPT_MAX)
        daemon->kept[daemon->kept_count++] = fd;
    else
        close(fd);
    apr_thread_mutex_unlock(daemon->mutex);
}
