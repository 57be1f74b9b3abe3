#include "config.h"

#include "fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

static char folder[] = "/tmp/stintd-fuzz-XXXXXX";

const char *fuzz_path(const char *name)
{
    static char path[sizeof folder + 256];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

const char *fuzz_file(const char *name, struct span content)
{
    const char *path = fuzz_path(name);

    /* Some file systems write a file out at once if it was truncated. */
    unlink(path);
    const int fd = open(path, O_WRONLY | O_CREAT, 0600);
    REQUIRE(fd >= 0 && write(fd, content.text, content.length) == (ssize_t)content.length);
    close(fd);
    return path;
}

struct conf *fuzz_conf(const char *text)
{
    static struct report report;
    struct conf *conf = conf_load(fuzz_file("own.ini", span_of(text)), CONF_FOR_DAEMON, &report);

    if (conf == NULL)
        report_print(&report);
    report_free(&report);
    REQUIRE(conf != NULL);
    return conf;
}

bool fuzz_same(struct span a, struct span b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.text, b.text, a.length) == 0);
}

struct span fuzz_content(struct buffer *buffer)
{
    return (struct span){buffer_bytes(buffer).text, buffer_length(buffer)};
}

int fuzz_free_descriptor(void)
{
    const int fd = dup(STDERR_FILENO);

    close(fd);
    return fd;
}

bool fuzz_take_record(struct span *rest, struct fuzz_record *record)
{
    const unsigned char *at = (const unsigned char *)rest->text;

    if (rest->length < 8 || at[0] != 1)
        return false;
    const size_t length = at[4] * (size_t)256 + at[5];
    const size_t whole = 8 + length + at[6];
    if (rest->length < whole)
        return false;
    *record = (struct fuzz_record){at[1], at[2] * 256 + at[3], {rest->text + 8, length}};
    *rest = (struct span){rest->text + whole, rest->length - whole};
    return true;
}

static void remove_folder(void)
{
    DIR *listing = opendir(folder);

    for (const struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;)
        unlink(fuzz_path(entry->d_name));
    if (listing != NULL)
        closedir(listing);
    rmdir(folder);
}

/* Whatever the input, what is logged is one line of printable ASCII. */
static void check_log_line(const char *line, void *context)
{
    (void)context;
    if (strstr(line, "]: event=bug ") != NULL)
        fputs(line, stderr);
    for (; line[1] != '\0'; line++)
        REQUIRE(*line >= ' ' && *line <= '~');
    REQUIRE(*line == '\n');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool ready;

    if (!ready) {
        ready = true;
        REQUIRE(mkdtemp(folder) != NULL && atexit(remove_folder) == 0);
        signal(SIGPIPE, SIG_IGN);
        log_divert(check_log_line, NULL);
    }
    fuzz_one((struct span){(const char *)data, size});
    return 0;
}
