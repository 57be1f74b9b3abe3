#include "config.h"

#include "ctl/logs/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/ctl.h"
#include "ctl/logs/parser.h"
#include "ctl/logs/scan.h"

#define BUFFER_SIZE PARSER_LINE_MAX
#define BOM "\xef\xbb\xbf"

const char *reader_open(struct reader *reader, const char *path)
{
    *reader = (struct reader){.file = log_file_open(path)};
    if (reader->file == NULL)
        return strerror(errno);
    reader->buffer = ctl_must(malloc(BUFFER_SIZE));
    return NULL;
}

static void fill(struct reader *reader)
{
    char *buffer = reader->buffer;
    size_t kept = reader->end - reader->start;

    if (kept == BUFFER_SIZE) {
        reader->too_long = true;
        kept = 1;
    }
    memmove(buffer, buffer + reader->start, kept);
    const size_t count =
        log_file_read(reader->file, buffer + kept, BUFFER_SIZE - kept, &reader->failure);
    reader->start = 0;
    reader->end = kept + count;
    reader->drained = count == 0;
    if (reader->line_end == '\0')
        reader->line_end =
            !memchr(buffer, '\n', reader->end) && memchr(buffer, '\r', reader->end) ? '\r' : '\n';
}

static bool next_raw(struct reader *reader, struct span *line)
{
    reader->too_long = false;
    for (;; fill(reader)) {
        while (reader->start < reader->end && reader->buffer[reader->start] == '\0')
            reader->start++;
        const char *start = reader->buffer + reader->start;
        const size_t left = reader->end - reader->start;
        const char *end = memchr(start, reader->line_end, left);
        if (end != NULL || reader->drained) {
            *line = (struct span){start, end != NULL ? (size_t)(end - start) : left};
            reader->start += line->length + (end != NULL);
            reader->number++;
            return left > 0;
        }
    }
}

bool reader_next(struct reader *reader, struct span *line)
{
    while (next_raw(reader, line)) {
        take(line, BOM);
        line->length -= ends_with(*line, "\r");
        if (line->length > 0 && (unsigned char)*line->text <= ' ')
            *line = span_trim(*line);
        if (line->length > 0 || reader->too_long)
            return true;
    }
    return false;
}

void reader_close(struct reader *reader)
{
    if (reader->file != NULL)
        log_file_close(reader->file);
    free(reader->buffer);
    reader->file = NULL;
    reader->buffer = NULL;
}
