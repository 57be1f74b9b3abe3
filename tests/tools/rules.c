/* Loads configurations and matches requests against them, so that a table of cases needs only one
 * process. It reads these commands on stdin, and ends each reply on stderr with a line that starts
 * with "=":
 *
 *   load PATH      the mistakes and warnings, then "= 0", or "= 1" if the file is refused
 *   request SIZE   followed by SIZE bytes of FastCGI pairs. "=", then "limit:NAME" for each limit
 *                  that applies, "client:NAME:CLIENT" for each client that it counts, and
 *                  "match:NAME" for each [match] that holds
 */
#include "config.h"

#include <stdio.h>
#include <string.h>

#include "admit/match.h"
#include "admit/policy.h"
#include "base/clock.h"
#include "base/units.h"

static struct conf *load(const char *path)
{
    struct report report = {0};
    struct conf *conf = conf_load(path, CONF_FOR_DAEMON, &report);

    report_print(&report);
    report_free(&report);
    fprintf(stderr, "= %d\n", conf == NULL);
    return conf;
}

static void read_variables(struct vars *vars, const char *size_text)
{
    static char pairs[VARS_MAX_SIZE];
    int64_t size = 0;

    REQUIRE(units_number(span_of(size_text), &size) && (size_t)size <= sizeof pairs);
    REQUIRE(fread(pairs, 1, (size_t)size, stdin) == (size_t)size);
    REQUIRE(vars_add_fcgi(vars, (struct span){pairs, (size_t)size}));
}

static void match_request(const struct conf *conf, const char *size_text)
{
    struct vars vars = {0};
    struct facts facts;
    struct claim claims[CLIENT_NAMES_MAX];

    read_variables(&vars, size_text);
    facts_init(&facts, conf, &vars, clock_wall_ms());
    fputs("=", stderr);
    for (size_t i = 0; i < conf->limit_count; i++) {
        const size_t count = policy_claims(&facts, &conf->limits[i], claims);
        if (count > 0)
            fprintf(stderr, " limit:%s", conf->limits[i].name);
        for (size_t c = 0; c < count; c++)
            fprintf(stderr, " client:%s:%s", conf->limits[i].name, claims[c].client);
    }
    for (size_t i = 0; i < conf->match_count; i++) {
        if (match_holds(&facts, &conf->matches[i], MATCH_WIDELY))
            fprintf(stderr, " match:%s", conf->matches[i].name);
    }
    fputs("\n", stderr);
    vars_free(&vars);
}

int main(void)
{
    struct conf *conf = NULL;
    char line[1024];

    while (fgets(line, sizeof line, stdin) != NULL) {
        const char *command = strtok(line, " \n");
        const char *argument = strtok(NULL, "\n");
        if (text_equal(command, "load")) {
            conf_release(conf);
            conf = load(argument);
        } else {
            REQUIRE(text_equal(command, "request") && conf != NULL);
            match_request(conf, argument);
        }
    }
    conf_release(conf);
    return 0;
}
