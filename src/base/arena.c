#include "config.h"

#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/recycle.h"
#include "base/text.h"

/* With its header, a block is 4 KiB. */
#define BLOCK_SIZE (4 * KIB - sizeof(struct arena_block))
#define JOIN_MAX 16
#define ALIGNMENT ((size_t)8)

struct arena_block {
    struct arena_block *next;
    size_t size;
    int64_t data[];
};

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = size == BLOCK_SIZE    ? recycle_take(sizeof *block + size)
                                : size < SIZE_MAX / 2 ? malloc(sizeof *block + size)
                                                      : NULL;
    if (block == NULL) {
        arena->failed = true;
        return NULL;
    }
    block->next = arena->blocks;
    block->size = size;
    arena->blocks = block;
    return (char *)block->data;
}

void *arena_take(struct arena *arena, size_t size)
{
    if (size > BLOCK_SIZE / 2)
        return add_block(arena, size);
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (arena->spare == NULL || size > arena->spare_size) {
        arena->spare = add_block(arena, BLOCK_SIZE);
        arena->spare_size = BLOCK_SIZE;
        if (arena->spare == NULL)
            return NULL;
    }
    char *memory = arena->spare;
    arena->spare += size;
    arena->spare_size -= size;
    return memory;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    void *memory = arena_take(arena, size);

    return memory != NULL ? memset(memory, 0, size) : NULL;
}

void arena_reserve(struct arena *arena, size_t size)
{
    arena->spare = add_block(arena, size);
    arena->spare_size = size;
}

void *arena_grow(struct arena *arena, void *array, size_t count, size_t item_size)
{
    const size_t first = 4;
    if (count == 0)
        return arena_alloc(arena, first * item_size);
    /* The capacity is the next power of two, so it need not be stored. */
    if (count < first || (count & (count - 1)) != 0)
        return array;
    void *larger = arena_alloc(arena, 2 * count * item_size);
    return larger != NULL ? memcpy(larger, array, count * item_size) : NULL;
}

char *arena_copy(struct arena *arena, const char *bytes, size_t length)
{
    char *copy = arena_take(arena, length + 1);

    if (copy == NULL)
        return NULL;
    copy[length] = '\0';
    return memcpy(copy, bytes, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_join(struct arena *arena, ...)
{
    struct span parts[JOIN_MAX];
    size_t count = 0;
    size_t length = 0;
    va_list args;

    va_start(args, arena);
    for (const char *part; (part = va_arg(args, const char *)) != NULL; count++) {
        REQUIRE(count < JOIN_MAX);
        parts[count] = (struct span){part, strlen(part)};
        length += parts[count].length;
    }
    va_end(args);

    char *text = arena_take(arena, length + 1);
    if (text == NULL)
        return NULL;
    for (size_t i = 0, at = 0; i < count; at += parts[i++].length)
        memcpy(text + at, parts[i].text, parts[i].length);
    text[length] = '\0';
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    char usual[256];
    va_list args;

    va_start(args, format);
    const int length = vsnprintf(usual, sizeof usual, format, args);
    va_end(args);
    REQUIRE(length >= 0);
    if ((size_t)length < sizeof usual)
        return arena_copy(arena, usual, (size_t)length);

    char *text = arena_alloc(arena, (size_t)length + 1);
    if (text != NULL) {
        va_start(args, format);
        vsnprintf(text, (size_t)length + 1, format, args);
        va_end(args);
    }
    return text;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks != NULL) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        if (block->size == BLOCK_SIZE)
            recycle_give(block, sizeof *block + BLOCK_SIZE);
        else
            free(block);
    }
    memset(arena, 0, sizeof *arena);
}
