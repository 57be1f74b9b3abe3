/* documents.h: what a site's folders say about which of their files run. A snippet cannot ask the
 * web server for that, and must not run more than it did. Only .htaccess files are read. */
#ifndef STINTD_CTL_DOCUMENTS_H
#define STINTD_CTL_DOCUMENTS_H

#include "ctl/ctl.h"

/* Each list holds whole paths, sorted within each folder. */
struct documents {
    struct strings programs; /* executable files, where no .htaccess switches CGI off */
    struct strings no_php;   /* folders that switch PHP off */
    struct strings own_php;  /* folders that choose a handler for PHP */
    const char *unreadable;  /* the first folder or .htaccess that could not be read, or NULL */
};

/* Searches `folder`, which lies in the document `root`. Links to folders are not followed. */
struct documents documents_survey(struct ctl *ctl, const char *root, const char *folder);

#endif
