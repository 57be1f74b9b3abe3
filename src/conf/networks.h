/* networks.h: lists of networks, as settings write them and as files publish them: one to a line,
 * or anywhere in JSON. It touches only its arguments, so a worker thread may call it. */
#ifndef STINTD_CONF_NETWORKS_H
#define STINTD_CONF_NETWORKS_H

#include "base/netset.h"
#include "conf/report.h"

/* A list on its way into `set`. The caller seals the set. */
struct network_list {
    struct netset *set;
    struct arena *arena;
    struct report *report;
    struct place place;
    bool warned;          /* of an address with a short prefix, which is said only once */
    bool warned_of_parts; /* likewise, of a network that JSON gives in two members */
};

/* Adds ADDRESS, ADDRESS/BITS or FIRST-LAST. Returns NULL, or what is wrong. */
const char *networks_add(struct network_list *list, const char *text);
/* Adds a file's text, which a NUL must follow. Returns NULL, or why it looks like a failed
 * download although it has no mistake. */
const char *networks_add_file(struct network_list *list, struct span text);

#endif
