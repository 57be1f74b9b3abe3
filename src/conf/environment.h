/* environment.h: the file `environment` beside the configuration, from which the service files give
 * the daemon its ${NAME} variables. */
#ifndef STINTD_CONF_ENVIRONMENT_H
#define STINTD_CONF_ENVIRONMENT_H

/* Sets its variables that are not set yet, if it can be read. A line that only a shell could
 * understand is left out. */
void environment_read_beside(const char *conf_path);

#endif
