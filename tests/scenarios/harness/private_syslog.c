/* private_syslog.c: preloaded, it sends syslog's lines to the file named by SYSLOG_FILE. */
#undef _FORTIFY_SOURCE /* NOLINT(clang-diagnostic-reserved-macro-identifier) */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>

static const char *program = "";
static int usual_facility;

void openlog(const char *name, int options, int facility)
{
    (void)options;
    program = name;
    usual_facility = facility;
}

static void record(int priority, const char *format, va_list args)
{
    FILE *file = fopen(getenv("SYSLOG_FILE"), "a");

    if (file == NULL)
        abort();
    fprintf(file, "<%d>%s: ", usual_facility | priority, program);
    vfprintf(file, format, args);
    fputc('\n', file);
    fclose(file);
}

void syslog(int priority, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    record(priority, format, args);
    va_end(args);
}

/* What a program that was built with _FORTIFY_SOURCE calls instead. */
/* NOLINTNEXTLINE(clang-diagnostic-reserved-identifier) */
void __syslog_chk(int priority, int flag, const char *format, ...)
{
    va_list args;

    (void)flag;
    va_start(args, format);
    record(priority, format, args);
    va_end(args);
}
