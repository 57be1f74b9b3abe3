/* util.h: the few macros that every layer uses. */
#ifndef STINTD_BASE_UTIL_H
#define STINTD_BASE_UTIL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define NO_RETURN __attribute__((noreturn))
#define ENDS_WITH_NULL __attribute__((sentinel))
#else
#define PRINTF_LIKE(format_at, args_at)
#define NO_RETURN
#define ENDS_WITH_NULL
#endif

/* Whether AddressSanitizer is on. gcc and clang tell it in different ways. */
#if defined __SANITIZE_ADDRESS__
#define UNDER_ASAN 1
#elif defined __has_feature
#define UNDER_ASAN __has_feature(address_sanitizer)
#else
#define UNDER_ASAN 0
#endif

/* Formats the caller's variable arguments into the array `line`. Needs stdarg.h and stdio.h. */
#define FORMAT_INTO(line, format)                                                                  \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        vsnprintf(line, sizeof(line), format, args);                                               \
        va_end(args);                                                                              \
    } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* For our own mistakes only. It stays on in releases, so no input may reach one. */
#define REQUIRE(condition) ((condition) ? (void)0 : require_failed(__FILE__, __LINE__, #condition))
void require_failed(const char *file, int line, const char *condition) NO_RETURN;

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

#endif
