/* ini.c: the input is a configuration. iniparser reads the same values from it as from the copy
 * that our own pass writes, each message is one line, and rules that are accepted can be applied.
 */
#include "config.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "admit/policy.h"
#include "conf/ini.h"
#include "fuzz.h"
#include "store/memory/memory.h"

#define NOW_MS INT64_C(1800000000000)

/* This and the next stand in for the C library's, so that no name server is ever asked. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                struct addrinfo **found)
{
    static struct sockaddr_in6 address;
    static struct addrinfo only = {.ai_addrlen = sizeof address};

    (void)port;
    (void)hints;
    only.ai_addr = (struct sockaddr *)&address;
    *found = &only;
    const int family = strchr(name, ':') != NULL ? AF_INET6 : AF_INET;
    return inet_pton(family, name, &address.sin6_addr) == 1 ? 0 : EAI_NONAME;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void freeaddrinfo(struct addrinfo *found)
{
    (void)found;
}

/* Whether a setting that reads files could name one outside the private folder. */
static bool may_leave_folder(struct arena *arena, struct span input)
{
    static const char *const readers[] = {"include", "refusal_page", "file", "tls_", "@"};
    const char *text = text_lower(arena_copy(arena, input.text, input.length));

    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        for (const char *at = text; (at = strstr(at, readers[i])) != NULL; at++) {
            const char end = at[strcspn(at, "/\\$\r\n")];
            if (end == '/' || end == '\\' || end == '$')
                return true;
        }
    }
    return false;
}

static void check_messages(const struct report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        REQUIRE(!text_starts(report->findings[i].text, ": the file changed"));
        for (const char *at = report->findings[i].text; *at != '\0'; at++)
            REQUIRE(!iscntrl((unsigned char)*at));
    }
}

/* A first line that holds only a byte order mark makes the pass write its copy. */
static void check_values(struct arena *arena, struct span input)
{
    static struct report report;
    char *marked = arena_alloc(arena, input.length + 5);
    struct ini plain;
    struct ini copied;

    memcpy(marked + snprintf(marked, 5, "\xef\xbb\xbf\n"), input.text, input.length);
    ini_read(&plain, arena, fuzz_file("stintd.ini", input), "", &report);
    const size_t errors = report.errors;
    ini_read(&copied, arena, fuzz_file("stintd.ini", (struct span){marked, input.length + 4}), "",
             &report);
    REQUIRE(report.errors == 2 * errors && plain.count == copied.count);
    for (size_t s = 0; s < plain.count; s++) {
        REQUIRE(plain.sections[s].count == copied.sections[s].count);
        for (size_t e = 0; e < plain.sections[s].count; e++)
            REQUIRE(text_equal(plain.sections[s].entries[e].value,
                               copied.sections[s].entries[e].value));
    }
    check_messages(&report);
    report_free(&report);
}

/* No limit refuses a client's first request, and every refusal has an end. */
static void apply(const struct conf *conf)
{
    struct memory *memory = memory_new(64 * KIB);
    struct vars vars = {.count = 0};
    struct facts facts;
    struct claim claims[CLIENT_NAMES_MAX];

    vars_set(&vars, "REMOTE_ADDR", "192.0.2.1");
    vars_set(&vars, "REQUEST_METHOD", "GET");
    vars_set(&vars, "REQUEST_URI", "/a?a=b");
    vars_set(&vars, "HTTP_X_API_KEY", "k");
    facts_init(&facts, conf, &vars, 0);
    policy_handler(&facts);
    for (int64_t round = 0; round < 3; round++) {
        struct limit_query query = {.count = 0};
        for (size_t i = 0; i < conf->limit_count; i++)
            if (policy_claims(&facts, &conf->limits[i], claims) > 0)
                limit_query_add(&query, &vars.arena, conf->redis.prefix, &conf->limits[i],
                                claims->quota, claims->client, claims->cost);
        local_decide(memory, &query, NOW_MS + round);
        REQUIRE(query.verdict == VERDICT_PASS ||
                (round > 0 && limit_query_worst(&query, MODE_ENFORCE)->result.wait_ms > 0));
    }
    vars_free(&vars);
    memory_free(memory);
}

static void load(struct span input, enum conf_role role)
{
    static struct report report;
    struct conf *conf = conf_load(fuzz_file("stintd.ini", input), role, &report);

    REQUIRE((conf == NULL) == (report.errors > 0) && (conf != NULL || report.count > 0));
    check_messages(&report);
    if (conf != NULL)
        apply(conf);
    conf_release(conf);
    report_free(&report);
}

void fuzz_one(struct span input)
{
    static bool ready;
    struct arena arena = {.failed = false};

    if (!ready) {
        ready = true;
        setenv("WORD", "word", 1);
        fuzz_file("keys", span_of("k alice pro\n"));
        fuzz_file("networks", span_of("192.0.2.0/24\n"));
        fuzz_file("page", span_of("Wait {{wait}}.\n"));
    }
    check_values(&arena, input);
    if (!may_leave_folder(&arena, input))
        load(input, input.length % 4 == 1 ? CONF_FOR_ONESHOT : CONF_FOR_DAEMON);
    arena_free(&arena);
}
