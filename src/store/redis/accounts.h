/* accounts.h: the operations on usage and grants, as Redis commands. See command.h. */
#ifndef STINTD_STORE_REDIS_ACCOUNTS_H
#define STINTD_STORE_REDIS_ACCOUNTS_H

#include "store/redis/command.h"

/* For OP_GRANT, OP_ADD_USAGE and OP_READ_USAGE. A lack of memory shows in `arena->failed`. */
struct redis_command account_command(const struct operation *operation, struct arena *arena);

#endif
