/* key_file.c: the input is a key file. No message repeats a key. If it has no mistake,
 * each plain first word is a key, and its holder's id is safe inside a Redis key. */
#include "config.h"

#include <string.h>

#include "conf/data_version.h"
#include "conf/ini.h"
#include "fuzz.h"

static void check_keys(const struct keyring *keyring, struct span rest)
{
    char digest[DIGEST_TEXT_SIZE];
    struct span line;
    size_t lines = 0;
    int64_t expires_ms = 0;

    for (; span_next(&rest, "\r\n", &line); lines++) {
        size_t length = 0;
        while (length < line.length && strchr(TEXT_LETTERS TEXT_DIGITS, line.text[length]) != NULL)
            length++;
        if (length == 0 || length == line.length || line.text[length] != ' ')
            continue;
        const struct key_holder *holder = keyring_find(
            keyring, digest_text((struct span){line.text, length}, digest), &expires_ms);
        REQUIRE(holder != NULL && text_made_of(holder->id, INI_NAME_CHARS "@+%"));
        REQUIRE(strlen(holder->name) <= KEYRING_NAME_LONGEST);
        REQUIRE(holder->plan == NULL || keyring_has_plan(keyring, holder->plan));
    }
    REQUIRE(keyring_count(keyring) <= lines);
}

void fuzz_one(struct span input)
{
    const char *problem = NULL;
    struct data_version *version = data_version_open(DATA_KEYS, fuzz_file("keys", input), &problem);

    REQUIRE(version != NULL);
    data_version_read(version);
    /* The corpus has this word in every field. */
    for (size_t i = 0; i < version->report.count; i++)
        REQUIRE(strstr(version->report.findings[i].text, "s3cret") == NULL);
    if (version->report.errors == 0)
        check_keys(version->keyring, input);
    data_version_free(version);
}
