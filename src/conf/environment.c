#include "config.h"

#include "conf/environment.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"

/* NAME=value, NAME='value' or NAME="value". */
static void read_line(char *line)
{
    char *name = text_trim(line + (text_starts(line, "export ") ? strlen("export ") : 0));
    char *value = name + strspn(name, TEXT_LETTERS TEXT_DIGITS "_");

    if (value == name || *value != '=')
        return;
    *value++ = '\0';
    const char quote = *value;
    const bool quoted = quote == '\'' || quote == '"';
    value += quoted;
    char *end = value + strcspn(value, quote == '\'' ? "'" : quoted ? "\"\\$`" : "'\"\\$` \t");
    if (*end != (quoted ? quote : '\0') || (quoted && end[1] != '\0'))
        return;
    *end = '\0';
    setenv(name, value, 0);
}

void environment_read_beside(const char *conf_path)
{
    const char *slash = strrchr(conf_path, '/');
    char path[PATH_MAX];
    struct lines lines;

    snprintf(path, sizeof path, "%.*senvironment", slash != NULL ? (int)(slash - conf_path) + 1 : 0,
             conf_path);
    if (lines_open(&lines, path) != NULL)
        return;
    while (lines_next(&lines))
        read_line(lines.text);
    lines_close(&lines);
}
