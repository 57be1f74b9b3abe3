/* owner_conf.h: finds the configuration of a stint.fcgi that a hosting customer has uploaded, since
 * suexec lets no variable name one. It asks no user database, which a static program may lack. */
#ifndef STINTD_FRONT_OWNER_CONF_H
#define STINTD_FRONT_OWNER_CONF_H

#include "proto/vars.h"

#define OWNER_CONF_NAME "stintd/stintd.ini"

/* If `program` belongs to the user that runs it, who is not root: OWNER_CONF_NAME in the outermost
 * folder above it that has one of that user's. Otherwise NULL. The result is in the arena of
 * `vars`.
 * `*problem` is NULL, or says why that file must not be used. */
const char *owner_conf_find(const char *program, struct vars *vars, const char **problem);

#endif
