#include "config.h"

#include "base/compat.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <event2/util.h>

#if defined HAVE_ACCEPT4 && defined SOCK_NONBLOCK && defined SOCK_CLOEXEC

int compat_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int compat_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

#else

static int with_flags(int fd)
{
    if (fd >= 0) {
        evutil_make_socket_nonblocking(fd);
        evutil_make_socket_closeonexec(fd);
    }
    return fd;
}

int compat_socket(int family)
{
    return with_flags(socket(family, SOCK_STREAM, 0));
}

int compat_accept(int listener)
{
    return with_flags(accept(listener, NULL, NULL));
}

#endif

bool compat_is_listening(int fd)
{
    struct sockaddr_storage peer;
    socklen_t peer_size = sizeof peer;

#if HAVE_DECL_SO_ACCEPTCONN
    int listening = 0;
    socklen_t size = sizeof listening;

    if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0)
        return listening != 0;
#endif
    /* Some systems name that option but cannot report it. This is FastCGI's own, weaker test. */
    return getpeername(fd, (struct sockaddr *)&peer, &peer_size) != 0 && errno == ENOTCONN;
}

#ifdef HAVE_CLOSEFROM

void compat_close_from(int first)
{
    closefrom(first);
}

#else

/* The limit may be a million descriptors or more, so it pays to ask which are open. */
void compat_close_from(int first)
{
    DIR *folder = opendir("/proc/self/fd");
    long last = folder == NULL ? sysconf(_SC_OPEN_MAX) - 1 : 0;

    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        const long fd = strtol(entry->d_name, NULL, 10);
        last = fd > last ? fd : last;
    }
    if (folder != NULL)
        closedir(folder);
    for (; last >= first; last--)
        close((int)last);
}

#endif

void compat_exec_self(const char *path, char *const *arguments)
{
    execv("/proc/self/exe", arguments);
    execvp(path, arguments);
}

void compat_name_process(const char *name)
{
    FILE *file = fopen("/proc/self/comm", "r+");

    if (file != NULL) {
        fputs(name, file);
        fclose(file);
    }
}

bool compat_init_groups(const char *user, gid_t group)
{
    return initgroups(user, group) == 0;
}

#if defined HAVE_STRUCT_STAT_ST_MTIM
#define FRACTION_NS(status, which) ((status)->which##m.tv_nsec)
#elif defined HAVE_STRUCT_STAT_ST_MTIMESPEC
#define FRACTION_NS(status, which) ((status)->which##mespec.tv_nsec)
#else
/* Whole seconds hide a second change within one, so a file looks changed once more after it. */
#define FRACTION_NS(status, which) ((status)->st_ctime == time(NULL))
#endif

static int64_t nanoseconds(time_t seconds, long fraction_ns)
{
    return (int64_t)seconds % INT32_MAX * 1000000000 + fraction_ns;
}

int64_t compat_modified_ns(const struct stat *status)
{
    return nanoseconds(status->st_mtime, FRACTION_NS(status, st_mti));
}

int64_t compat_changed_ns(const struct stat *status)
{
    return nanoseconds(status->st_ctime, FRACTION_NS(status, st_cti));
}

size_t compat_strnlen(const char *text, size_t most)
{
    size_t length = 0;

    while (length < most && text[length] != '\0')
        length++;
    return length;
}

/* The calendar repeats after 400 years. They are counted from 1 March, so a leap day comes last. */
struct tm *compat_gmtime(int64_t seconds, struct tm *parts)
{
    const int64_t since_year_0 = seconds + INT64_C(719468) * 86400;
    const int64_t day = since_year_0 / 86400;
    const int of_day = (int)(since_year_0 % 86400);
    const int of_era = (int)(day % 146097);
    const int year = (of_era - of_era / 1460 + of_era / 36524 - of_era / 146096) / 365;
    const int of_year = of_era - (365 * year + year / 4 - year / 100);
    const int month = (5 * of_year + 2) / 153;
    const bool leap = year % 4 == 0 && (year % 100 != 0 || year == 0);

    *parts = (struct tm){.tm_year = (int)(day / 146097 * 400) + year + (month >= 10) - 1900,
                         .tm_mon = (month + 2) % 12,
                         .tm_mday = of_year - (153 * month + 2) / 5 + 1,
                         .tm_yday = month >= 10 ? of_year - 306 : of_year + 59 + leap,
                         .tm_wday = (int)((day + 3) % 7),
                         .tm_hour = of_day / 3600,
                         .tm_min = of_day / 60 % 60,
                         .tm_sec = of_day % 60};
    return parts;
}

int compat_cores(void)
{
    long cores = 0;

#if defined HAVE_SCHED_GETAFFINITY && defined CPU_COUNT
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) == 0)
        cores = CPU_COUNT(&set);
#elif defined _SC_NPROCESSORS_ONLN
    cores = sysconf(_SC_NPROCESSORS_ONLN);
#endif
    return cores > 0 ? (int)cores : 2;
}
