/* key_file.h: reads the key file line by line, and replaces it with an edited copy.
 *
 * The copy is written beside the file, checked as a gateway would check it, given the file's owner
 * and mode, and then renamed. So a crash leaves the old file whole. Editors take turns under a
 * lock. A function that returns false has said why. */
#ifndef STINTD_CTL_KEY_FILE_H
#define STINTD_CTL_KEY_FILE_H

#include <sys/stat.h>

#include "base/digest.h"
#include "conf/keyring.h"
#include "ctl/ctl.h"

/* It lasts until the next is read. */
struct key_line {
    int number;
    struct span whole; /* with its line end */
    /* The rest is set only if the line has a key. */
    const char *name, *plan;
    char digest[DIGEST_WHOLE_TEXT_SIZE];
    int64_t expires_ms;
    struct span through_name, before_plan, after_plan; /* `whole`, less the plan itself */
};

/* A file with mistakes can be read, and can lose keys, but no more. */
enum key_file_use { KEY_FILE_READ, KEY_FILE_IMPORT, KEY_FILE_REMOVE, KEY_FILE_EDIT };

/* Set `ctl`, and leave the rest zero. */
struct key_file {
    struct ctl *ctl;
    const char *path, *copy_path;
    const char *lock_path; /* while the lock is held */
    int lock;
    enum key_file_use use;
    bool exists;
    size_t mistakes;
    struct stat status;
    struct span rest; /* of its text */
    const char *line_end;
    bool ends_open; /* its last line has no line end */
    int number;
    FILE *copy;
    char scratch[LINES_LONGEST + 1];
};

/* A file that does not exist reads as empty, except for an import. */
bool key_file_open(struct key_file *file, const char *path, enum key_file_use use);
bool key_file_next(struct key_file *file, struct key_line *line);
/* These add to the copy. A failure shows in key_file_commit. */
void key_file_write(struct key_file *file, struct span text);
/* For a key that is left out. Gateways do not take a file with mistakes, so it leaves a mark. */
void key_file_drop(struct key_file *file, const struct key_line *line);
void key_file_append(struct key_file *file, const char *line);
bool key_file_commit(struct key_file *file);
/* Drops a copy that was not committed. */
void key_file_close(struct key_file *file);

#endif
