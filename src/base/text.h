/* text.h: small operations on ASCII text. The programs never leave the C locale. */
#ifndef STINTD_BASE_TEXT_H
#define STINTD_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TEXT_BLANKS " \t"
#define TEXT_DIGITS "0123456789"
#define TEXT_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* What the name of an HTTP method or header is made of. */
#define TEXT_TOKEN TEXT_LETTERS TEXT_DIGITS "!#$%&'*+-.^_`|~"

/* A piece of a longer text. It is not terminated. */
struct span {
    const char *text;
    size_t length;
};

static inline struct span span_of(const char *text)
{
    return (struct span){text, text != NULL ? strlen(text) : 0};
}

struct span span_trim(struct span span);
bool span_equal(struct span a, struct span b);
/* Compares without regard to letter case. */
bool span_is(struct span span, const char *word);
/* Takes from `rest` the piece before the first of `separators`. False once all is taken. */
bool span_next(struct span *rest, const char *separators, struct span *piece);

/* As stpcpy, which old systems lack: copies the text, and returns where its NUL is. */
static inline char *text_put(char *to, const char *text)
{
    const size_t length = strlen(text);

    return (char *)memcpy(to, text, length + 1) + length;
}

bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
/* True if the text is not empty and has no character outside `allowed`. */
bool text_made_of(const char *text, const char *allowed);
/* These change the text in place and return it, or its new start. NULL gives NULL. */
char *text_lower(char *text);
char *text_trim(char *text);

/* Reads one UTF-8 character and returns its length. A byte that starts none reads as U+FFFD. */
size_t text_character(const char *text, uint32_t *code);
/* False for U+FFFD, control characters, and those that break lines or turn the text's direction. */
bool text_is_printable(uint32_t code);

/* The byte that two hex digits spell, or -1. */
int text_hex_byte(const char *digits);
/* Decodes %XX in place, except where it spells a character of `keep` or, with a `keep` that is
 * not NULL, a NUL. Returns the new length. */
size_t text_percent_decode(char *text, const char *keep);

/* Shell-style matching in which `*` also crosses `/`. */
bool text_glob(const char *pattern, const char *text);

/* Finds the word that a mistyped one most likely meant: offer each candidate, then read `best`. */
struct nearest {
    const char *typed;
    const char *best; /* NULL if nothing came close */
    size_t distance;
};
void nearest_offer(struct nearest *nearest, const char *candidate);

#endif
