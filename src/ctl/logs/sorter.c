#include "config.h"

#include "ctl/logs/sorter.h"

#include <stdlib.h>
#include <string.h>

#include "ctl/ctl.h"

#define CHUNK_SIZE (8 * KIB)

/* Lines leave in nearly the order in which they came, so they share their memory. */
struct chunk {
    size_t size, used;
    size_t lines; /* that are still in it */
};

struct held {
    struct held *next; /* in its run */
    struct chunk *chunk;
    struct line line;
    char text[];
};

/* Lines that came one after another with the same time. The heap has the oldest run on top. */
struct run {
    int64_t time_ms, number;
    struct held *first;
};

static size_t aligned(size_t size)
{
    return (size + sizeof(int64_t) - 1) / sizeof(int64_t) * sizeof(int64_t);
}

static void free_if_empty(struct sorter *sorter, struct chunk *chunk)
{
    if (chunk->lines > 0)
        return;
    if (chunk == sorter->chunk)
        sorter->chunk = NULL;
    sorter->bytes -= chunk->size;
    free(chunk);
}

static struct held *allocate(struct sorter *sorter, size_t size)
{
    const size_t start = aligned(sizeof(struct chunk));
    struct chunk *chunk = sorter->chunk;

    if (chunk == NULL || size > chunk->size - chunk->used) {
        const size_t chunk_size = start + size > CHUNK_SIZE ? start + size : CHUNK_SIZE;
        chunk = sorter->chunk = ctl_must(malloc(chunk_size));
        *chunk = (struct chunk){chunk_size, start, 0};
        sorter->bytes += chunk_size;
    }
    struct held *held = (void *)((char *)chunk + chunk->used);
    chunk->used += size;
    chunk->lines++;
    held->next = NULL;
    held->chunk = chunk;
    return held;
}

static struct held *copy_of(struct sorter *sorter, const struct line *line)
{
    size_t size = sizeof(struct held) + FIELDS;

    for (size_t i = 0; i < FIELDS; i++)
        size += line->fields[i].length;
    struct held *held = allocate(sorter, aligned(size));
    char *text = held->text;
    held->line = *line;
    for (struct span *field = held->line.fields; field < held->line.fields + FIELDS; field++) {
        if (field->length > 0 && line->escaped)
            field->length = line_unescape(*field, text).length;
        else if (field->length > 0)
            memcpy(text, field->text, field->length);
        field->text = text;
        text += field->length;
        *text++ = '\0';
    }
    return held;
}

static bool is_before(const struct run *a, const struct run *b)
{
    return a->time_ms != b->time_ms ? a->time_ms < b->time_ms : a->number < b->number;
}

static void push_run(struct sorter *sorter, struct run run)
{
    size_t at = sorter->count++;

    if (at == sorter->capacity) {
        sorter->capacity = 2 * sorter->capacity + 64;
        sorter->heap = ctl_must(realloc(sorter->heap, sorter->capacity * sizeof run));
    }
    for (; at > 0 && is_before(&run, &sorter->heap[(at - 1) / 2]); at = (at - 1) / 2)
        sorter->heap[at] = sorter->heap[(at - 1) / 2];
    sorter->heap[at] = run;
}

static void pop_run(struct sorter *sorter)
{
    struct run *heap = sorter->heap;
    const struct run moved = heap[--sorter->count];
    size_t at = 0;

    for (size_t child = 1; child < sorter->count; at = child, child = 2 * at + 1) {
        child += child + 1 < sorter->count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static void hold(struct sorter *sorter, struct held *held)
{
    if (sorter->last != NULL && sorter->last->line.time_ms == held->line.time_ms)
        sorter->last->next = held;
    else
        push_run(sorter, (struct run){held->line.time_ms, sorter->runs++, held});
    sorter->last = held;
}

static void release_down_to(struct sorter *sorter, size_t bytes)
{
    while (sorter->count > 0 && sorter->bytes + sorter->count * sizeof(struct run) > bytes) {
        struct held *held = sorter->heap[0].first;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that no two runs share. */
        sorter->heap[0].first = held->next;
        if (held->next == NULL)
            pop_run(sorter);
        if (held == sorter->last)
            sorter->last = NULL;
        sorter->clock_ms = held->line.time_ms;
        sorter->pass_on(sorter->context, &held->line);
        held->chunk->lines--;
        free_if_empty(sorter, held->chunk);
    }
}

static void hold_strays(struct sorter *sorter)
{
    for (size_t i = 0; i < sorter->stray_count; i++) {
        struct line *line = &sorter->strays[i]->line;
        sorter->late += line->time_ms < sorter->clock_ms;
        line->time_ms = max64(line->time_ms, sorter->clock_ms);
        hold(sorter, sorter->strays[i]);
    }
    sorter->stray_count = 0;
}

void sorter_add(struct sorter *sorter, const struct line *line)
{
    if (line->time_ms >= sorter->clock_ms) {
        hold_strays(sorter);
        hold(sorter, copy_of(sorter, line));
        release_down_to(sorter, sorter->budget);
        return;
    }
    sorter->strays[sorter->stray_count++] = copy_of(sorter, line);
    if (sorter->stray_count == SORTER_STRAYS_MAX) {
        release_down_to(sorter, 0);
        sorter->restarts++;
        sorter->clock_ms = 0;
        hold_strays(sorter);
    }
}

void sorter_finish(struct sorter *sorter)
{
    hold_strays(sorter);
    release_down_to(sorter, 0);
    free(sorter->heap);
    sorter->heap = NULL;
}
