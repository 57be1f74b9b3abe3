#include "config.h"

#include "base/lines.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/compat.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static struct stamp stamp_from(const struct stat *status)
{
    return (struct stamp){(int64_t)status->st_dev, (int64_t)status->st_ino, status->st_size,
                          compat_changed_ns(status), compat_modified_ns(status)};
}

struct stamp stamp_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? stamp_from(&status) : (struct stamp){0, 0, 0, 0, 0};
}

struct stamp stamp_of_open(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? stamp_from(&status) : (struct stamp){0, 0, 0, 0, 0};
}

bool stamp_equal(const struct stamp *a, const struct stamp *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

const char *lines_open(struct lines *lines, const char *path)
{
    struct stat status;

    memset(lines, 0, sizeof *lines);
    lines->file = fopen(path, "r");
    if (lines->file == NULL)
        return strerror(errno);
    if (fstat(fileno(lines->file), &status) != 0 || S_ISDIR(status.st_mode)) {
        lines_close(lines);
        return "it is a directory, not a file";
    }
    lines->stamp = stamp_from(&status);
    lines->unusual = !S_ISREG(status.st_mode);
    return NULL;
}

void lines_of_text(struct lines *lines, struct span text)
{
    *lines = (struct lines){.rest = text};
}

static int take_byte(struct lines *lines)
{
    if (lines->file != NULL)
        return getc_unlocked(lines->file);
    if (lines->rest.length == 0)
        return EOF;
    lines->rest.length--;
    return (unsigned char)*lines->rest.text++;
}

static void put_back(struct lines *lines, int c)
{
    if (lines->file != NULL)
        ungetc(c, lines->file);
    else if (c != EOF)
        lines->rest = (struct span){lines->rest.text - 1, lines->rest.length + 1};
}

/* One byte, with every kind of line end as LF. */
static int next_byte(struct lines *lines)
{
    const int c = take_byte(lines);
    if (c != '\r')
        return c;
    const int next = take_byte(lines);
    if (next != '\n') {
        lines->unusual = true;
        put_back(lines, next);
    }
    return '\n';
}

/* A word processor's space looks like ours, but would join two words into one. */
static bool has_no_break_space(const char *text)
{
    const char *found = strstr(text, NO_BREAK_SPACE);
    return found != NULL && (size_t)(found - text) < strcspn(text, "#;");
}

bool lines_next(struct lines *lines)
{
    size_t length = 0;
    int c = 0;

    if (lines->ended)
        return false;
    lines->number++;
    lines->problem = NULL;
    while ((c = next_byte(lines)) != EOF && c != '\n' && c != '\0') {
        if (length < LINES_LONGEST)
            lines->text[length++] = (char)c;
        else
            lines->problem = "the line is too long";
    }
    lines->text[length] = '\0';
    lines->ended = c != '\n';

    /* Also on later lines, where joining two files leaves it. */
    if (text_starts(lines->text, BOM)) {
        memmove(lines->text, lines->text + strlen(BOM), length + 1 - strlen(BOM));
        lines->unusual = true;
    }
    if (c == '\0')
        lines->problem = "the file has a NUL byte, so it is UTF-16 or not text; save it as UTF-8";
    else if (lines->file != NULL && ferror(lines->file))
        lines->problem = strerror(errno);
    else if (has_no_break_space(lines->text))
        lines->problem = "the line has a no-break space (U+00A0); type an ordinary space there";
    if (lines->problem != NULL)
        lines->text[0] = '\0';
    return length > 0 || c != EOF || lines->problem != NULL;
}

void lines_close(struct lines *lines)
{
    if (lines->file != NULL)
        fclose(lines->file);
    lines->file = NULL;
}

char *lines_without_comment(char *text)
{
    for (char *at = strpbrk(text, "#;"); at != NULL; at = strpbrk(at + 1, "#;")) {
        if (at == text || isspace((unsigned char)at[-1])) {
            *at = '\0';
            break;
        }
    }
    return text_trim(text);
}
