#include "config.h"

#include "ctl/logs/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#ifdef HAVE_LIBARCHIVE
#include <archive.h>
#endif

#include "ctl/ctl.h"
#include "ctl/logs/scan.h"

#define BLOCK_SIZE (16 * KIB)
#define MAGIC_SIZE 8
#define GZIP_MAGIC "\x1f\x8b\x08"
#define GZIP_ONLY 16 /* added to zlib's window bits */
/* libarchive may leave a stream's last few bytes unread. */
#define TRAILER_MAX 32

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
    int fd;
    int64_t offset;
    bool ended;
    z_stream gzip; /* its `next_in` and `avail_in` are what is left of `input`, gzip or not */
    bool inflating;
    bool may_inflate; /* a gzip member may start here: after a line, or after another */
    bool is_binary;
    bool started;
    const struct packing *packing; /* NULL if zlib does all */
    struct archive *archive;
    int64_t archive_bytes; /* that it was given */
    const char *failure;
    size_t held; /* bytes in `block` that libarchive has not had */
    char block[BLOCK_SIZE];
    unsigned char input[BLOCK_SIZE];
};

struct log_file *log_file_open(const char *path)
{
    const int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY);

    if (fd < 0)
        return NULL;
    struct log_file *file = ctl_must(calloc(1, sizeof *file));
    file->fd = fd;
    file->gzip.next_in = file->input;
    file->may_inflate = true;
    ctl_must(inflateInit2(&file->gzip, GZIP_ONLY + MAX_WBITS) == Z_OK ? file : NULL);
    return file;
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

/* What is left of the input: enough for any magic number, unless the file ends sooner. */
static struct span look_ahead(struct log_file *file)
{
    z_stream *gzip = &file->gzip;

    while (gzip->avail_in < MAGIC_SIZE && !file->ended) {
        gzip->next_in = memmove(file->input, gzip->next_in, gzip->avail_in);
        const ssize_t count =
            read(file->fd, file->input + gzip->avail_in, sizeof file->input - gzip->avail_in);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            file->failure = strerror(errno);
        file->ended = count <= 0;
        gzip->avail_in += (uInt)max64(count, 0);
        file->offset += max64(count, 0);
    }
    return (struct span){(const char *)gzip->next_in, gzip->avail_in};
}

static size_t inflate_some(struct log_file *file, char *to, size_t size)
{
    file->gzip.next_out = (Bytef *)to;
    file->gzip.avail_out = (uInt)size;

    const int status = inflate(&file->gzip, Z_NO_FLUSH);
    if (status == Z_STREAM_END)
        file->inflating = false;
    else if (status != Z_OK && file->failure == NULL)
        file->failure = "its gzip data is damaged or cut short";
    return size - file->gzip.avail_out;
}

/* It stops before each byte that could begin a gzip member. */
static size_t copy_some(struct log_file *file, struct span input, char *to, size_t size)
{
    const size_t most = min_size(input.length, size);
    const char *mark = memchr(input.text + 1, *GZIP_MAGIC, most - 1);
    const size_t count = mark != NULL ? (size_t)(mark - input.text) : most;

    file->is_binary |= file->offset == (int64_t)input.length && packing_of(input) != NULL;
    file->may_inflate = !file->is_binary && input.text[count - 1] == '\n';
    file->gzip.next_in += count;
    file->gzip.avail_in -= (uInt)count;
    memcpy(to, input.text, count);
    return count;
}

/* `cat access.log*` mixes plain and gzip parts. zlib's gzread would drop, without a word, all that
 * follows the first change from gzip to plain. */
static size_t read_stream(struct log_file *file, char *to, size_t size)
{
    size_t count = 0;

    while (count < size && file->failure == NULL) {
        const struct span input = look_ahead(file);
        if (!file->inflating && file->may_inflate && starts_with(input, GZIP_MAGIC))
            file->inflating = inflateReset(&file->gzip) == Z_OK;
        if (file->inflating)
            count += inflate_some(file, to + count, size - count);
        else if (input.length > 0)
            count += copy_some(file, input, to + count, size - count);
        else
            break;
    }
    return count;
}

#ifdef HAVE_LIBARCHIVE

static ssize_t read_for_archive(struct archive *archive, void *context, const void **block)
{
    struct log_file *file = context;
    const size_t count = file->held > 0 ? file->held : read_stream(file, file->block, BLOCK_SIZE);

    (void)archive;
    file->held = 0;
    file->archive_bytes += (int64_t)count;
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
    const ssize_t count = archive_read_data(file->archive, to, size);
    if (count == 0 && file->failure == NULL &&
        file->archive_bytes + file->gzip.avail_in - archive_filter_bytes(file->archive, -1) >
            TRAILER_MAX)
        file->failure =
            "other data follows its compressed data; name the files instead of joining them";
    return count;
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
    return file->offset - file->gzip.avail_in;
}

void log_file_close(struct log_file *file)
{
#ifdef HAVE_LIBARCHIVE
    archive_read_free(file->archive);
#endif
    inflateEnd(&file->gzip);
    close(file->fd);
    free(file);
}
