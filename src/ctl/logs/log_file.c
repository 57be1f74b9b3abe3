#include "config.h"

#include "ctl/logs/log_file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#ifdef HAVE_LIBARCHIVE
#include <archive.h>
#endif

#include "ctl/ctl.h"
#include "ctl/logs/scan.h"

#define BLOCK_SIZE (16 * KIB)

#ifdef HAVE_LIBARCHIVE
#define FAILURE(kind) "its " kind " data is damaged or cut short, or too new for this libarchive"
#else
#define FAILURE(kind)                                                                              \
    "it is " kind " data, and this stintctl was built without libarchive (libarchive-dev)"
#endif

struct packing {
    const char *magic, *failure;
};

struct log_file {
    gzFile stream;
    bool started;
    const struct packing *packing; /* NULL if zlib does all */
    struct archive *archive;
    const char *failure;
    size_t held; /* bytes in `block` that libarchive has not had */
    char block[BLOCK_SIZE];
};

struct log_file *log_file_open(const char *path)
{
    gzFile stream = strcmp(path, "-") == 0 ? gzdopen(STDIN_FILENO, "rb") : gzopen(path, "rb");

    if (stream == NULL)
        return NULL;
    struct log_file *file = ctl_must(calloc(1, sizeof *file));
    file->stream = stream;
    return file;
}

static size_t read_stream(struct log_file *file, char *to, size_t size)
{
    const int count = gzread(file->stream, to, (unsigned)size);
    int error = Z_OK;

    gzerror(file->stream, &error);
    if (error != Z_OK && file->failure == NULL)
        file->failure =
            error == Z_ERRNO ? strerror(errno) : "its gzip data is damaged or cut short";
    return (size_t)max64(count, 0);
}

static const struct packing *packing_of(struct span start)
{
    static const struct packing packings[] = {{"BZh", FAILURE("bzip2")},
                                              {"\3757zXZ", FAILURE("xz")},
                                              {"\x28\xb5\x2f\xfd", FAILURE("zstd")},
                                              {"\x50\x2a\x4d\x18", FAILURE("zstd")},
                                              {"\x04\x22\x4d\x18", FAILURE("lz4")},
                                              {"\x1f\x9d", FAILURE("compress")}};

    for (size_t i = 0; i < COUNT_OF(packings); i++)
        if (starts_with(start, packings[i].magic))
            return &packings[i];
    return NULL;
}

#ifdef HAVE_LIBARCHIVE

static ssize_t read_for_archive(struct archive *archive, void *context, const void **block)
{
    struct log_file *file = context;
    const size_t count = file->held > 0 ? file->held : read_stream(file, file->block, BLOCK_SIZE);

    (void)archive;
    file->held = 0;
    *block = file->block;
    return (ssize_t)count;
}

/* -1 on failure. */
static ssize_t unpack(struct log_file *file, char *to, size_t size)
{
    struct archive_entry *entry = NULL;

    if (file->archive == NULL) {
        file->archive = ctl_must(archive_read_new());
        archive_read_support_filter_all(file->archive);
        archive_read_support_format_raw(file->archive);
        archive_read_support_format_empty(file->archive);
        if (archive_read_open(file->archive, file, NULL, read_for_archive, NULL) != ARCHIVE_OK ||
            archive_filter_count(file->archive) < 2)
            return -1;
        const int status = archive_read_next_header(file->archive, &entry);
        if (status != ARCHIVE_OK)
            return status == ARCHIVE_EOF ? 0 : -1;
    }
    return archive_read_data(file->archive, to, size);
}

#else

/* NOLINTNEXTLINE(readability-non-const-parameter): it is declared as the one above. */
static ssize_t unpack(struct log_file *file, char *to, size_t size)
{
    (void)file, (void)to, (void)size;
    return -1;
}

#endif

size_t log_file_read(struct log_file *file, char *to, size_t size, const char **failure)
{
    size_t count = 0;

    if (file->packing == NULL)
        count = read_stream(file, to, file->started ? size : min_size(size, BLOCK_SIZE));
    if (!file->started && (file->packing = packing_of((struct span){to, count})) != NULL) {
        memcpy(file->block, to, count);
        file->held = count;
    }
    file->started = true;
    if (file->packing != NULL) {
        const ssize_t unpacked = unpack(file, to, size);
        if (unpacked < 0 && file->failure == NULL)
            file->failure = file->packing->failure;
        count = (size_t)max64(unpacked, 0);
    }
    *failure = file->failure;
    return count;
}

int64_t log_file_offset(const struct log_file *file)
{
    return max64(gzoffset(file->stream), 0);
}

void log_file_close(struct log_file *file)
{
#ifdef HAVE_LIBARCHIVE
    archive_read_free(file->archive);
#endif
    gzclose(file->stream);
    free(file);
}
