#include "config.h"

#include "conf/data_version.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/siphash.h"
#include "conf/networks.h"

#define REST_MS 250

struct data_version *data_version_open(enum data_kind kind, const char *path, const char **problem)
{
    struct data_version *version = calloc(1, sizeof *version + strlen(path) + 1);
    struct stat status;

    *problem = strerror(ENOMEM);
    if (version == NULL)
        return NULL;
    version->kind = kind;
    memcpy(version->path, path, strlen(path) + 1);
    version->fd = open(path, O_RDONLY);
    if (version->fd < 0 || fstat(version->fd, &status) != 0) {
        *problem = strerror(errno);
    } else if (S_ISDIR(status.st_mode)) {
        *problem = "it is a directory, not a file";
    } else if (kind != DATA_KEYS || (version->keyring = keyring_new(status.st_size)) != NULL) {
        version->stamp = stamp_of_open(version->fd);
        version->regular = S_ISREG(status.st_mode);
        *problem = NULL;
        return version;
    }
    data_version_free(version);
    return NULL;
}

void data_version_free(struct data_version *version)
{
    if (version == NULL)
        return;
    if (version->fd >= 0)
        close(version->fd);
    keyring_free(version->keyring);
    arena_free(&version->arena);
    report_free(&version->report);
    free(version);
}

/* The whole text with a NUL after it, to be freed; or NULL, with errno set. It stops at a NUL,
 * which is a mistake anyway, so that a device cannot fill the memory. */
static char *read_text(const struct data_version *version, size_t *length)
{
    size_t room = (size_t)min64(version->stamp.size, (int64_t)(SIZE_MAX / 4)) + 4 * KIB;
    char *text = malloc(room + 1);

    for (*length = 0; text != NULL;) {
        const ssize_t count = read(version->fd, text + *length, min_size(room - *length, MIB));
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            break;
        const bool binary = memchr(text + *length, '\0', (size_t)count) != NULL;
        text[ *length += (size_t)count] = '\0';
        if (count == 0 || binary)
            return text;
        char *larger = *length < room ? text : realloc(text, (room *= 2) + 1);
        if (larger == NULL)
            break;
        text = larger;
    }
    const int error = errno;
    free(text);
    errno = error;
    return NULL;
}

static struct fingerprint fingerprint_of(const char *text, size_t length)
{
    static const uint8_t seed[SIPHASH_KEY_SIZE] = {0};
    return (struct fingerprint){length, siphash(seed, text, length)};
}

/* It asks the open file, so a newer one that is renamed into its place does not disturb it. */
static bool has_rested(const struct data_version *version)
{
    poll(NULL, 0, REST_MS);
    const struct stamp now = stamp_of_open(version->fd);
    return now.size == version->stamp.size && now.modified_ns == version->stamp.modified_ns;
}

/* Drops a last line that may be unfinished. False unless the rest is `previous` and more. */
static bool keep_appended_lines(const struct fingerprint *previous, char *text, size_t *length)
{
    while (*length > 0 && text[*length - 1] != '\n')
        --*length;
    text[*length] = '\0';
    return *length > previous->length &&
           fingerprint_of(text, previous->length).hash == previous->hash;
}

/* Frees the text, before the index needs the room. */
static void read_networks(struct data_version *version, char *text, size_t length)
{
    struct arena scratch = {0};
    struct network_list list = {.set = &version->networks,
                                .arena = &scratch,
                                .report = &version->report,
                                .place = {version->path, 0, NULL}};

    version->suspect = networks_add_file(&list, (struct span){text, length});
    free(text);
    netset_seal_into(&version->networks, &version->arena);
    arena_free(&scratch);
    if (version->arena.failed)
        report_error(&version->report, (struct place){version->path, 0, NULL}, "%s",
                     strerror(ENOMEM));
}

void data_version_read(struct data_version *version)
{
    size_t length = 0;
    char *text = read_text(version, &length);

    if (text == NULL) {
        report_error(&version->report, (struct place){version->path, 0, NULL}, "%s",
                     strerror(errno));
        return;
    }
    version->unsettled = version->cautious && !has_rested(version) &&
                         !keep_appended_lines(&version->previous, text, &length);
    version->fingerprint = fingerprint_of(text, length);
    if (version->unsettled) {
        free(text);
    } else if (version->kind == DATA_KEYS) {
        keyring_read(version->keyring, (struct span){text, length}, version->path,
                     &version->report);
        free(text);
    } else {
        read_networks(version, text, length);
    }
}
