/* fuzz.h: what the fuzz targets share. A target states its invariants with REQUIRE. */
#ifndef STINTD_TESTS_FUZZ_H
#define STINTD_TESTS_FUZZ_H

#include "base/buffer.h"

#include "base/text.h"
#include "conf/conf.h"

/* Each target defines this. */
void fuzz_one(struct span input);
/* libFuzzer calls it, or replay.c does. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A path in a private folder, which goes at the exit. It lasts until the next call. */
const char *fuzz_path(const char *name);
/* Writes a file there, and returns its path. */
const char *fuzz_file(const char *name, struct span content);
/* Loads a configuration that has no mistake. */
struct conf *fuzz_conf(const char *text);

bool fuzz_same(struct span a, struct span b);
struct span fuzz_content(struct buffer *buffer);
/* The lowest free descriptor, which moves if one leaks. */
int fuzz_free_descriptor(void);

struct fuzz_record {
    int type, id;
    struct span content;
};

/* Takes a whole FastCGI record off `rest`, if there is one. It shares no code with stintd. */
bool fuzz_take_record(struct span *rest, struct fuzz_record *record);

#endif
