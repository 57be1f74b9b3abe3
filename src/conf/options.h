/* options.h: every setting, declared once. A row drives parsing, the default and the hints for
 * mistyped names, and a test compares the rows with the manual. */
#ifndef STINTD_CONF_OPTIONS_H
#define STINTD_CONF_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

enum section_kind {
    SECTION_STINTD,
    SECTION_REDIS,
    SECTION_KEYS,
    SECTION_HANDLER, /* from here on they have a name, and take conditions */
    SECTION_MATCH,
    SECTION_LIMIT,
    SECTION_BLOCK,
    SECTION_SHIELD, /* its name may be left out */
    SECTION_LOGIN,
    SECTION_SITE,
    SECTION_KINDS
};

enum option_flag {
    OPTION_FREE_TEXT = 1 << 0,   /* a comma, # or ; could be part of the value */
    OPTION_URL_TEXT = 1 << 1,    /* any %XX in an item is decoded */
    OPTION_SECRET = 1 << 2,      /* no message repeats the value */
    OPTION_DAEMON = 1 << 3,      /* stint.fcgi ignores it */
    OPTION_LATE_EXPAND = 1 << 4, /* the parser replaces ${NAME} itself, item by item */
    OPTION_EARLY = 1 << 5,       /* it takes effect while the files are still being read */
    OPTION_RESTART = 1 << 6,     /* a reload cannot change it */
};

struct setting;

struct option {
    enum section_kind section;
    unsigned flags;
    const char *name; /* "rate.PLAN" stands for any suffix */
    void (*parse)(struct setting *setting);
    size_t offset;
    const char *fallback;     /* the default, as it would be written */
    const char *least, *most; /* likewise */
    const char *const *words; /* the choices, up to a NULL */
};

extern const char *const section_names[SECTION_KINDS];
extern const struct option options[];
extern const size_t option_count;

static inline bool section_is_named(enum section_kind kind)
{
    return kind >= SECTION_HANDLER;
}

/* The conditions are declared for [match], and serve every named section. */
static inline bool option_serves(const struct option *option, enum section_kind kind)
{
    return option->section == kind || (option->section == SECTION_MATCH && section_is_named(kind));
}

#endif
