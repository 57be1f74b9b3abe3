/* failing_malloc.c: preloaded into a gateway, so that a scenario can fail its allocations. The two
 * share the file that FAILING_MALLOC names. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct control {
    int64_t successes; /* to allow, and then: */
    int64_t failures;  /* in a row */
    int64_t blocks;    /* that are allocated now */
};

static void *(*real_realloc)(void *, size_t);
static void (*real_free)(void *);
static struct control early;
static volatile struct control *control = &early;

__attribute__((constructor)) static void share(void)
{
    const char *path = getenv("FAILING_MALLOC");
    const int fd = path != NULL ? open(path, O_RDWR) : -1;

    control = mmap(NULL, sizeof early, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        abort();
    close(fd);
}

/* These two libraries crash without memory, whatever their caller does. */
static bool is_vital(const void *caller)
{
    Dl_info about;

    return dladdr(caller, &about) != 0 && (strstr(about.dli_fname, "/libhiredis.so.0.") != NULL ||
                                           strstr(about.dli_fname, "/libiniparser.") != NULL);
}

static void *allocate(void *old, size_t size, const void *caller)
{
    /* dlsym may itself free a block, so free cannot wait until it is called. */
    if (real_realloc == NULL) {
        *(void **)&real_free = dlsym(RTLD_NEXT, "free");
        *(void **)&real_realloc = dlsym(RTLD_NEXT, "realloc");
    }
    if (control->failures > 0 && !is_vital(caller) && control->successes-- <= 0) {
        control->failures--;
        errno = ENOMEM;
        return NULL;
    }
    void *block = real_realloc(old, size + (size == 0));
    control->blocks += block != NULL && old == NULL;
    return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *realloc(void *old, size_t size)
{
    return allocate(old, size, __builtin_return_address(0));
}

void *malloc(size_t size)
{
    return allocate(NULL, size, __builtin_return_address(0));
}

void *calloc(size_t count, size_t size)
{
    void *block = allocate(NULL, count * size, __builtin_return_address(0));
    return block != NULL ? memset(block, 0, count * size) : NULL;
}

/* AddressSanitizer's own would not come here. */
char *strdup(const char *text)
{
    char *copy = allocate(NULL, strlen(text) + 1, __builtin_return_address(0));
    return copy != NULL ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

void free(void *block)
{
    if (block == NULL)
        return;
    control->blocks--;
    real_free(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
