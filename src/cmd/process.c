#include "config.h"

#include "cmd/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/compat.h"
#include "base/descriptors.h"
#include "base/log.h"
#include "front/replace.h"

static int ready_fd = -1;
static int pid_fd = -1;
static char pid_path[PATH_MAX];
static char staged_pid_path[PATH_MAX];

static bool fail(const char *doing, const char *what)
{
    log_error("event=fatal cause=\"cannot %s %s: %s\"", doing, what, strerror(errno));
    return false;
}

bool process_detach(void)
{
    int ends[2];
    char ready = 0;
    const pid_t pid = pipe(ends) == 0 ? fork() : -1;

    if (pid < 0)
        return fail("start", "the daemon");
    close(ends[pid > 0]);
    if (pid > 0)
        _exit(read(ends[0], &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    ready_fd = ends[1];
    setsid();
    return chdir("/") == 0 || fail("change to", "/");
}

void process_ready(bool keep_stderr)
{
    if (ready_fd < 0)
        return;
    descriptors_silence(STDIN_FILENO);
    descriptors_silence(STDOUT_FILENO);
    if (!keep_stderr)
        descriptors_silence(STDERR_FILENO);
    if (write(ready_fd, "", 1) != 1)
        log_info("event=detached cause=\"the starting process did not wait\"");
    close(ready_fd);
    ready_fd = -1;
}

static bool write_pid(const char *path)
{
    char line[32];
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);

    if (fd < 0)
        return fail("write the pid_file", path);
    if (fcntl(fd, F_SETLK, &lock) != 0) {
        log_error("event=fatal cause=\"%s is locked; is stintd already running?\"", path);
        close(fd);
        return false;
    }
    if (pid_fd >= 0)
        close(pid_fd);
    pid_fd = fd;
    const int length = snprintf(line, sizeof line, "%ld\n", (long)getpid());
    return (ftruncate(fd, 0) == 0 && write(fd, line, (size_t)length) == length) ||
           fail("write the pid_file", path);
}

bool process_write_pid(const char *path, bool staged)
{
    snprintf(pid_path, sizeof pid_path, "%s", path);
    snprintf(staged_pid_path, sizeof staged_pid_path, "%s%s", path, staged ? REPLACE_STAGED : "");
    return write_pid(staged_pid_path);
}

void process_restore_pid(void)
{
    struct stat status;

    if (*pid_path != '\0' && lstat(pid_path, &status) != 0 && errno == ENOENT &&
        !write_pid(pid_path))
        *pid_path = '\0';
}

static void remove_if_ours(const char *path)
{
    struct stat ours;

    /* After dropping root we may not be allowed to unlink the file; then empty it instead. */
    if (fstat(pid_fd, &ours) == 0 && stamp_of(path).inode == (int64_t)ours.st_ino &&
        unlink(path) != 0 && ftruncate(pid_fd, 0) != 0)
        fail("empty the pid_file", path);
}

void process_remove_pid(void)
{
    remove_if_ours(pid_path);
    remove_if_ours(staged_pid_path);
}

bool process_become(const char *name)
{
    errno = ENOENT;
    const struct passwd *user = getpwnam(name);

    if (user == NULL)
        return fail("find the user", name);
    const uid_t uid = user->pw_uid;
    const gid_t gid = user->pw_gid;
    if (uid == geteuid())
        return true;
    if (compat_init_groups(name, gid) && setgid(gid) == 0 && setuid(uid) == 0)
        return true;
    if (geteuid() == 0)
        return fail("become the user", name);
    log_error("event=fatal cause=\"cannot become the user %s: only root can; start stintd as root, "
              "or remove user from [stintd]\"",
              name);
    return false;
}
