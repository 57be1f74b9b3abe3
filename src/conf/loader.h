/* loader.h: the state of one conf_load, shared by the files of this folder and no others. */
#ifndef STINTD_CONF_LOADER_H
#define STINTD_CONF_LOADER_H

#include "conf/conf.h"
#include "conf/data_file.h"
#include "conf/ini.h"
#include "conf/options.h"

struct section {
    enum section_kind kind;
    const char *name;   /* NULL for the kinds that have none */
    const char *site;   /* the name of the [site] that includes it, or NULL */
    const char *folder; /* where its relative paths start; absolute */
    struct place place;
    const struct ini_section *ini;
    void *object; /* the struct that its options' offsets refer to */
    bool faulty;  /* a value was reported, so checks between values would mislead */
};

/* A file that has been read for the whole configuration, or for one site. */
struct included {
    struct stamp stamp;
    const char *site;
};

struct loader {
    struct conf *conf;
    struct report *report;
    struct section *sections;
    size_t section_count;
    struct included *included;
    size_t included_count;
    const struct conf *previous; /* whose data files it shares, or NULL */
    enum conf_reading how;
    int64_t data_bytes_read;
};

/* One line of the file, or one default, on its way into the configuration. */
struct setting {
    struct loader *loader;
    struct section *section;
    const struct option *option;
    struct place place;
    const char *key;
    const char *suffix;  /* the "pro" of rate.pro, or NULL */
    const char *written; /* the value before ${NAME} was replaced */
    char *value;         /* and after; the parser's to change and keep */
    bool from_environment;
    void *field;
};

/* Runs `load`. If memory runs out, it is cut short and the configuration's arena says so. */
void loader_run(struct loader *loader, void (*load)(struct loader *, const char *),
                const char *path);
/* Memory that lives as long as the configuration. If there is none, these do not return but leave
 * loader_run; so their caller may hold nothing that the configuration does not own. */
void *loader_alloc(struct loader *loader, size_t size);
char *loader_strdup(struct loader *loader, const char *text);
char *loader_path(struct loader *loader, const char *folder, const char *path);
void *loader_must(void *memory);
/* Adds a zeroed item to an array and its count, and yields a pointer to the item. */
#define LOADER_PUSH(loader, array, count)                                                          \
    ((array) = loader_must(arena_grow(&(loader)->conf->arena, array, count, sizeof *(array))),     \
     &(array)[(count)++])

void loader_note_file(struct loader *loader, const char *path, struct stamp stamp);
const struct section *loader_section(const struct loader *loader, enum section_kind kind);
const struct ini_entry *section_entry(const struct section *section, const char *key);
bool section_has_conditions(const struct section *section);
/* Of a named section. */
struct conditions *section_conditions(const struct section *section);
/* Of that setting, or of the section's header if it has none. */
struct place section_place(const struct section *section, const char *key);
/* If the section has that setting, reports the error "KEY does nothing BECAUSE". */
void check_unused(struct loader *loader, const struct section *section, const char *key,
                  const char *because);

/* Reports that `item`, a part of the value or NULL for all of it, is wrong. */
void setting_error(struct setting *setting, const char *item, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* `; did you mean "burst"?`, or nothing. */
const char *loader_hint(struct loader *loader, const struct nearest *nearest);
/* Replaces each ${NAME}. NULL after an error. */
char *setting_expand(struct setting *setting, const char *text);
/* Takes the next item of a list, with its escapes decoded. NULL at the end. */
char *setting_next_item(struct setting *setting, char **rest);
/* The key or address file of that name, which the configuration then holds. */
struct data_file *setting_data_file(struct setting *setting, enum data_kind kind, const char *name);

/* False if the main file cannot be read. */
bool sections_read(struct loader *loader, const char *path);
/* Applies either the section's early settings, or its defaults and all the others. */
void section_apply(struct loader *loader, struct section *section, bool early);
void sites_link(struct loader *loader);

/* Checks between settings. The first calls the others, which never call back. */
void check_configuration(struct loader *loader, const char *path);
void check_state(struct loader *loader, const struct section *section);
void check_redis(struct loader *loader, const struct section *section);
void check_handler(struct loader *loader, const struct section *section);
void check_limit(struct loader *loader, const struct section *section);
void check_defences(struct loader *loader, const struct section *section, bool has_rates);
void check_site(struct loader *loader, const struct section *section);
void check_shield(struct loader *loader, const struct section *section);
void check_login(struct loader *loader, const struct section *section);
void check_exposure(struct loader *loader);
void warn_about_handlers(struct loader *loader);
void warn_about_limit(struct loader *loader, const struct section *section);

#endif
