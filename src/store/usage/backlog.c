#include "config.h"

#include "store/usage/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "conf/keyring.h"

#define DAY_LETTERS 4
#define KEY_SIZE (DAY_LETTERS + KEYRING_NAME_LONGEST + 1)

struct backlog *backlog_new(void)
{
    struct backlog *backlog = calloc(1, sizeof *backlog);

    if (backlog != NULL && table_init(&backlog->open_table, BACKLOG_ROWS_MAX)) {
        log_new_id(backlog->writer);
        return backlog;
    }
    free(backlog);
    return NULL;
}

static struct backlog_row *take_open(struct backlog *backlog)
{
    struct backlog_row *taken = backlog->open;

    if (taken != NULL) {
        backlog->open = taken->next_open;
        table_remove(&backlog->open_table, &taken->in_table);
    }
    return taken;
}

static void put_open(struct backlog *backlog, struct backlog_row *added)
{
    added->next_open = backlog->open;
    backlog->open = added;
    table_add(&backlog->open_table, &added->in_table, added->key);
}

void backlog_free(struct backlog *backlog)
{
    if (backlog == NULL)
        return;
    while (backlog->open != NULL)
        free(take_open(backlog));
    for (size_t i = 0; i < backlog->sealed_count; i++)
        free(backlog->sealed[i]);
    free(backlog->sealed);
    table_free(&backlog->open_table);
    free(backlog);
}

/* Every request makes one, so it is made without printf. */
static const char *key_of(const struct usage_row *row, char key[KEY_SIZE])
{
    const size_t length = min_size(strlen(row->name), KEYRING_NAME_LONGEST);

    for (int i = 0; i < DAY_LETTERS; i++)
        key[i] = (char)('0' + ((row->day >> 6 * i) & 63));
    memcpy(key + DAY_LETTERS, row->name, length);
    key[DAY_LETTERS + length] = '\0';
    return key;
}

static struct backlog_row *copy_row(const struct usage_row *row, const char *key)
{
    const size_t size = strlen(key) + 1;
    struct backlog_row *copy = calloc(1, sizeof *copy + size);

    if (copy != NULL) {
        memcpy(copy->key, key, size);
        copy->row = *row;
        copy->row.name = copy->key + DAY_LETTERS;
    }
    return copy;
}

static bool add_to_known(struct backlog *backlog, const char *key, const struct usage_row *row)
{
    struct backlog_row *known = (struct backlog_row *)table_find(&backlog->open_table, key);

    if (known != NULL)
        usage_add(&known->row, row);
    return known != NULL;
}

bool backlog_add(struct backlog *backlog, const struct usage_row *row)
{
    char key[KEY_SIZE];

    if (add_to_known(backlog, key_of(row, key), row))
        return true;
    struct backlog_row *copy = copy_row(row, key);
    if (copy != NULL)
        put_open(backlog, copy);
    return copy != NULL;
}

/* The size is a power of two, so that adding rows one by one seldom moves them. */
static bool make_room(struct backlog *backlog, size_t more)
{
    size_t size = 16;

    while (size < backlog->sealed_count + more)
        size *= 2;
    struct backlog_row **rows = realloc(backlog->sealed, size * sizeof(struct backlog_row *));
    if (rows != NULL)
        backlog->sealed = rows;
    return rows != NULL;
}

bool backlog_add_sealed(struct backlog *backlog, const struct usage_row *row)
{
    char key[KEY_SIZE];
    struct backlog_row *copy = make_room(backlog, 1) ? copy_row(row, key_of(row, key)) : NULL;

    if (copy != NULL)
        backlog->sealed[backlog->sealed_count++] = copy;
    return copy != NULL;
}

bool backlog_seal(struct backlog *backlog)
{
    if (!make_room(backlog, backlog->open_table.count))
        return false;
    while (backlog->open != NULL)
        backlog->sealed[backlog->sealed_count++] = take_open(backlog);
    return true;
}

void backlog_move_open(struct backlog *from, struct backlog *to)
{
    for (struct backlog_row *moved; (moved = take_open(from)) != NULL;) {
        if (add_to_known(to, moved->key, &moved->row))
            free(moved);
        else
            put_open(to, moved);
    }
}

void backlog_note_mark(struct backlog *backlog, int64_t mark, int64_t now_ms, int64_t keep_from_ms)
{
    size_t old = 0;

    /* Only a journal that a power cut has set back leaves the mark ahead of the rows. */
    backlog->first = max64(backlog->first, mark - (int64_t)backlog->sealed_count);
    const size_t stored = (size_t)max64(mark - backlog->first, 0);
    for (size_t i = backlog->stored_count; i < stored; i++)
        backlog->sealed[i]->stored_ms = now_ms;
    while (old < stored &&
           (backlog->sealed[old]->stored_ms < keep_from_ms || stored - old > BACKLOG_ROWS_MAX))
        free(backlog->sealed[old++]);
    backlog->first += (int64_t)old;
    backlog->sealed_count -= old;
    backlog->stored_count = stored - old;
    if (old > 0)
        memmove(backlog->sealed, backlog->sealed + old,
                backlog->sealed_count * sizeof(struct backlog_row *));
}

size_t backlog_unsent(const struct backlog *backlog)
{
    return backlog->sealed_count - backlog->stored_count + backlog->open_table.count;
}
