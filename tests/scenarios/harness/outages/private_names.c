/* private_names.c: preloaded into a gateway, so that it takes its host names from the folder in
 * PRIVATE_NAMES and never asks the system's name servers. */
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATH_SIZE 512

typedef int look_up(const char *, const char *, const struct addrinfo *, struct addrinfo **);

static const char *private_file(const char *name, char path[PATH_SIZE])
{
    snprintf(path, PATH_SIZE, "%s/%s", getenv("PRIVATE_NAMES"), name);
    return path;
}

/* libevent's resolver reads these two files itself. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int open(const char *name, int flags, ...)
{
    char path[PATH_SIZE];
    va_list more;

    va_start(more, flags);
    const unsigned mode = flags & O_CREAT ? va_arg(more, unsigned) : 0;
    va_end(more);
    if (strcmp(name, "/etc/resolv.conf") == 0 || strcmp(name, "/etc/hosts") == 0)
        name = private_file(name + strlen("/etc/"), path);
    return openat(AT_FDCWD, name, flags, mode);
}

/* A name is a file that holds its address. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                struct addrinfo **found)
{
    struct addrinfo numeric = *hints;
    char path[PATH_SIZE];
    char address[64] = "";
    look_up *real = NULL;
    FILE *file = hints->ai_flags & AI_NUMERICHOST ? NULL : fopen(private_file(name, path), "r");

    if (file != NULL) {
        name = fgets(address, sizeof address, file);
        fclose(file);
    }
    numeric.ai_flags |= AI_NUMERICHOST;
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(name, port, &numeric, found);
}
