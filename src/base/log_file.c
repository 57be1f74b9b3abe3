#include "config.h"

#include "base/log_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/compat.h"
#include "base/text.h"

#define FLAGS (O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK)
#define MODE 0640
#define LINKS_MAX 8

static uid_t owner = (uid_t)-1;
static gid_t group = (gid_t)-1;

void log_file_set_owner(uid_t uid, gid_t gid)
{
    owner = uid;
    group = gid;
}

static int open_no_link(const char *path)
{
    const int fd = open(path, FLAGS | O_CREAT | O_EXCL, MODE);

    if (fd < 0)
        return errno == EEXIST ? open(path, FLAGS | O_NOFOLLOW) : -1;
    if (fchown(fd, owner, group) == 0)
        return fd;
    close(fd);
    return -1;
}

/* Links are followed one at a time, since each must be root's. */
static int open_as_root(const char *path, int links_left)
{
    char target[PATH_MAX] = "";
    char next[2 * PATH_MAX];
    struct stat status;

    if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode))
        return open_no_link(path);
    errno = ELOOP;
    if (status.st_uid != 0 || links_left == 0 || readlink(path, target, sizeof target - 1) < 0)
        return -1;
    /* These stand for an open descriptor, which may have no path. */
    if (text_starts(path, "/proc/") || text_starts(path, "/dev/fd/"))
        return open(path, FLAGS);
    const char *slash = *target != '/' ? strrchr(path, '/') : NULL;
    snprintf(next, sizeof next, "%.*s%s", slash != NULL ? (int)(slash - path) + 1 : 0, path,
             target);
    return open_as_root(next, links_left - 1);
}

int log_file_open(const char *path)
{
    return geteuid() == 0 ? open_as_root(path, LINKS_MAX) : open(path, FLAGS | O_CREAT, MODE);
}
