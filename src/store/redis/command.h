/* command.h: the operations other than OP_DECIDE, as Redis commands. Each command has a key, since
 * proxies and clusters route by it. */
#ifndef STINTD_STORE_REDIS_COMMAND_H
#define STINTD_STORE_REDIS_COMMAND_H

#include <hiredis/hiredis.h>

#include "store/backend.h"

#define COMMANDS_MAX 2

/* An error that is about the command, and not the server, makes the operation STORE_REJECTED. */
struct redis_command {
    const char **words; /* none may hold a NUL */
    size_t count;
    /* Gets a reply that is no error. False if that is not what the command returns. */
    bool (*read)(struct operation *operation, const redisReply *reply);
};

/* Returns how many the operation needs. They go to one server, in order. `list` is the key of the
 * overrides. A lack of memory shows in `arena->failed`. */
size_t commands_for(const struct operation *operation, const char *list, struct arena *arena,
                    struct redis_command commands[COMMANDS_MAX]);
/* Whether it is an array of strings. */
bool reply_is_texts(const redisReply *reply);

#endif
