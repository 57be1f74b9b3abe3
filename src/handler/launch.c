#include "config.h"

#include "handler/launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/compat.h"
#include "base/descriptors.h"

#define EXIT_NOT_RUN 127

/* It is followed by `size` bytes: the path and `count` variables, each with a NUL. */
struct job {
    size_t size, count;
};

/* A name that an environment cannot hold would turn into another one. */
static bool is_passed(const struct var *var)
{
    return var->name.length > 0 && memchr(var->name.text, '=', var->name.length) == NULL &&
           memchr(var->name.text, '\0', var->name.length) == NULL;
}

bool launch_write_job(struct buffer *to, const char *program, const struct vars *vars)
{
    const struct var *end = vars->items + vars->count;
    struct job job = {strlen(program) + 1, 0};

    for (const struct var *var = vars->items; var < end; var++)
        if (is_passed(var)) {
            job.size += var->name.length + strlen(var->value.text) + 2;
            job.count++;
        }
    bool added = buffer_grow(to, sizeof job + job.size) && buffer_add(to, &job, sizeof job) &&
                 buffer_add(to, program, strlen(program) + 1);
    for (const struct var *var = vars->items; added && var < end; var++)
        if (is_passed(var))
            added = buffer_add(to, var->name.text, var->name.length) && buffer_add(to, "=", 1) &&
                    buffer_add(to, var->value.text, strlen(var->value.text) + 1);
    return added;
}

static bool tell(int link, int number)
{
    return write(link, &number, sizeof number) == sizeof number;
}

static void read_or_exit(void *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = read(CHILD_LINK, (char *)to + done, size - done);
        if (count <= 0)
            _exit(EXIT_NOT_RUN);
        done += (size_t)count;
    }
}

/* Returns errno if the program cannot be run. */
static int run_job(void)
{
    struct pollfd cancelled = {.fd = CHILD_LINK, .events = POLLIN};
    struct job job;

    read_or_exit(&job, sizeof job);
    char **environment = malloc((job.count + 1) * sizeof(char *) + job.size);
    if (environment == NULL)
        return ENOMEM;
    char *program = (char *)(environment + job.count + 1);
    char *const arguments[] = {program, NULL};
    read_or_exit(program, job.size);
    if (poll(&cancelled, 1, 0) != 0)
        _exit(EXIT_NOT_RUN);

    char *text = program;
    for (size_t i = 0; i < job.count; i++)
        environment[i] = text += strlen(text) + 1;
    environment[job.count] = NULL;

    char *name = strrchr(program, '/') + 1;
    const char initial = *name;
    *name = '\0';
    const bool in_folder = chdir(program) == 0;
    *name = initial;
    if (in_folder)
        execve(program, arguments, environment);
    const int error = errno;
    free(environment);
    return error;
}

void launch_unblock_signals(void)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Descriptors 0 to 2 are always open in our processes, so none of `fds` has such a number. */
static void become_program(const int fds[CHILD_FDS])
{
    static const int ours[] = {SIGPIPE, SIGTERM, SIGINT,  SIGHUP,  SIGQUIT,
                               SIGALRM, SIGXFSZ, SIGUSR1, SIGUSR2, SIGCHLD};

    setpgid(0, 0);
    for (int fd = 0; fd < CHILD_FDS; fd++)
        dup2(fds[fd], fd);
    fcntl(CHILD_LINK, F_SETFD, FD_CLOEXEC);
    compat_close_from(CHILD_FDS);
    descriptors_restore_limit();
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        signal(ours[i], SIG_DFL);
    launch_unblock_signals();
    if (tell(CHILD_LINK, (int)getpid()))
        tell(CHILD_LINK, run_job());
}

pid_t launch_fork(void)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    const pid_t pid = fork();
    if (pid != 0)
        sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

/* vfork and posix_spawn wait for the exec, so one program on a hung disk would hold up all. */
void launch(const int fds[CHILD_FDS])
{
    const pid_t pid = launch_fork();

    if (pid == 0) {
        become_program(fds);
        _exit(EXIT_NOT_RUN);
    }
    if (pid < 0)
        tell(fds[CHILD_LINK], -errno);
    descriptors_close(fds, CHILD_FDS);
}
