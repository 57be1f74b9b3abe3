/* shield.c: each line of the input is a request to a shield: a method, a target and cookies, with a
 * blank between them. No made-up cookie or token is valid, the classes stay a bounded tree, and the
 * target can neither add a header or markup to the answer, nor lead to another site. */
#include "config.h"

#include <stdlib.h>
#include <string.h>

#include "admit/shield/visit.h"
#include "fuzz.h"
#include "pages/shield_page.h"

#define NOW_MS INT64_C(1800000000000)

static const char rules[] = "[shield]\nlogin_cookie = session*\n"
                            "[handler app]\nfastcgi = app.sock\n";

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)) != NULL; text++)
        count++;
    return count;
}

/* The header that `start` begins, if there is one, holds a path of this site. */
static void check_url(const char *head, const char *start)
{
    const char *url = strstr(head, start);

    if (url == NULL)
        return;
    url += strlen(start);
    REQUIRE(url[0] == '/' && url[1] != '/');
    for (; *url != '\r'; url++)
        REQUIRE(*url > ' ' && *url <= '~' && *url != '\\');
}

static void check_answer(const struct admission *admission)
{
    struct buffer answer = {0};

    if (!shield_page_answers(&admission->decision))
        return;
    REQUIRE(shield_page_write(admission, &answer));
    char *head = arena_copy(&admission->facts.vars->arena, buffer_bytes(&answer).text,
                            buffer_length(&answer));
    char *end = strstr(head, "\r\n\r\n");
    const char *form = strstr(end, "action=\"");

    buffer_clear(&answer);
    if (form != NULL) {
        form += strlen("action=\"");
        REQUIRE(form[0] == '/' && form[1] != '/');
        REQUIRE(text_starts(form + strcspn(form, "\"<>"), "\"><button autofocus>"));
    }
    end[2] = '\0';
    REQUIRE(count_of(head, "\n") == count_of(head, "\r\n") && count_of(head, "\n") <= 7);
    check_url(head, "\r\nLocation: ");
    check_url(head, "; url=.");
}

static void check_class(struct classes *classes, const struct visit *visit, int64_t now_us)
{
    char name[CLASS_NAME_SIZE];
    const struct page_class *cls = classes_find(classes, &visit->address, true, false, now_us);

    REQUIRE(*class_name(cls, name) != '\0' && classes->count <= CLASSES_MAX);
    while (cls->parent != NULL)
        cls = cls->parent;
    REQUIRE(cls == &classes->items[0]);
}

static const char *next_word(struct arena *arena, struct span *line)
{
    struct span word = span_of("");

    span_next(line, " ", &word);
    return arena_copy(arena, word.text, word.length);
}

static void set_variables(struct vars *vars, struct span line)
{
    vars_set(vars, "REQUEST_METHOD", next_word(&vars->arena, &line));

    const char *target = next_word(&vars->arena, &line);
    const char *mark = strchr(target, '?');
    vars_set(vars, "REQUEST_URI", target);
    vars_set(vars, "QUERY_STRING", mark != NULL ? mark + 1 : "");
    vars_set(vars, "HTTP_ACCEPT", "text/html");
    if (line.text != NULL)
        vars_set(vars, "HTTP_COOKIE", arena_copy(&vars->arena, line.text, line.length));
}

/* It is refused as a new visitor, and then again with the cookie that it got. */
static void visit_with(const struct conf *conf, struct classes *classes, struct span line,
                       int64_t now_us)
{
    const struct shield_keys keys = {.current = {.bytes = {1}}};
    struct vars vars = {.count = 0};
    struct admission admission = {.shield = &conf->shields[0]};
    struct visit visit = {.member = 0};
    uint64_t ids[VISIT_LOGINS_MAX];

    set_variables(&vars, line);
    facts_init(&admission.facts, conf, &vars, NOW_MS);
    for (enum rank rank = RANK_NEW;; rank = RANK_RETURNING) {
        visit_read(&visit, &admission.facts, &keys);
        visit_logins(&visit, &admission, &keys.current, ids);
        visit_new_login(&visit, &admission, &keys.current, span_of(vars_get(&vars, "HTTP_COOKIE")));
        check_class(classes, &visit, now_us);
        if (visit_is_button(&admission)) {
            visit_confirm(&visit, &admission, &keys.current);
            check_answer(&admission);
        }

        const struct ticket ticket = visit_ticket(&visit, &admission, now_us);
        REQUIRE(ticket.rank == rank);
        visit_refuse(&visit, &admission, &ticket, &keys.current, 1);
        check_answer(&admission);
        if (rank == RANK_RETURNING)
            break;
        vars_set(&vars, "HTTP_COOKIE",
                 arena_printf(&vars.arena, SHIELD_COOKIE "=%s", visit.answer.cookie));
    }
    vars_free(&vars);
}

void fuzz_one(struct span input)
{
    static const uint8_t seed[SIPHASH_KEY_SIZE];
    static struct conf *conf;
    struct classes *classes = calloc(1, sizeof *classes);
    struct span line;

    if (conf == NULL)
        conf = fuzz_conf(rules);
    REQUIRE(classes != NULL);
    classes_init(classes, seed);
    for (int64_t now_us = 0; span_next(&input, "\n", &line); now_us += SECOND_US) {
        visit_with(conf, classes, line, now_us);
        classes_tick(classes, 1, now_us);
    }
    free(classes);
}
