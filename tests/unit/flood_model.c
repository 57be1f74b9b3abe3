#include "config.h"

#include "flood_model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "admit/shield/shield.h"
#include "base/util.h"

#define STEP_US 2000
#define SETTLE_S 10
#define MEASURED_S 40
#define PATIENCE_US (10 * SECOND_US)
#define WHEEL 4096 /* steps; longer than any pause */
#define VISITS_MAX 1024
#define COSTLY_US 300000
#define CHEAP_US 15000

struct client {
    struct ticket ticket;
    struct list link; /* in the wheel, the backlog or the running */
    enum who who;
    char path[64], query[64];
    int64_t cpu_us, sleep_us, began_us;
    enum rank rank;
    uint64_t visitor;
    int64_t born_us;
    int tries;
    bool refused;
};

static struct {
    const struct flood *flood;
    struct shield *shield;
    uint64_t random;
    int64_t now_us, from_us, until_us;
    int64_t refusing_us; /* work that is still to be done */
    int cores, free_workers;
    struct list wheel[WHEEL], backlog, running, refused;
    int64_t times_ms[WHO_COUNT][VISITS_MAX];
    struct outcome outcome;
} world;

static uint64_t draw(void)
{
    uint64_t z = world.random += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

static double uniform(void)
{
    return (double)(draw() >> 11) / 9007199254740992.0;
}

/* Nearly log-normal: one time in twenty is under 0.4 of the mean, and one over 1.9. */
static int64_t about(int64_t mean_us)
{
    double factor = 1;

    for (int i = 0; i < 4; i++)
        factor *= 0.6 + 0.8 * uniform();
    return (int64_t)(factor * (double)mean_us);
}

static void choose_costly_page(struct client *client)
{
    static const char *const paths[] = {"blame/f.c", "diff", "snapshot"};
    static const int64_t costs_us[] = {250000, 150000, 500000};
    const uint64_t kind = draw() % 3;

    snprintf(client->path, sizeof client->path, "/cgit/r.git/%s", paths[kind]);
    snprintf(client->query, sizeof client->query, "id=%u", (unsigned)draw());
    client->cpu_us = about(costs_us[kind]);
    if (world.flood->wiki) {
        snprintf(client->path, sizeof client->path, "/cgit/wiki");
        snprintf(client->query, sizeof client->query, "id=page%u&rev=%u&do=%s",
                 (unsigned)(draw() % 100), (unsigned)draw(), paths[kind]);
    }
}

static void choose_cheap_page(struct client *client)
{
    static const char *const paths[] = {"", "r.git", "r.git/log", "r.git/refs", "r.git/tree/f.c"};
    const uint64_t kind = draw() % COUNT_OF(paths);

    snprintf(client->path, sizeof client->path, "/cgit/%s", paths[kind]);
    client->cpu_us = about(kind % 2 == 0 ? 11000 : 21000);
    if (world.flood->wiki) {
        snprintf(client->path, sizeof client->path, "/cgit/wiki");
        snprintf(client->query, sizeof client->query, "id=page%u", (unsigned)kind);
        client->cpu_us = about(55000);
    }
}

static void invent(struct client *client, uint64_t choices)
{
    char word[8] = "";
    char kept[sizeof client->path];
    uint64_t number = draw() % choices;
    const uint64_t where = draw() % 3;

    for (size_t i = 0; i < sizeof word - 1; i++, number /= 26)
        word[i] = (char)('a' + number % 26);
    memcpy(kept, where == 0 ? client->query : client->path, sizeof kept);
    if (where == 0)
        snprintf(client->query, sizeof client->query, "%s=1&%.40s", word, kept);
    else if (where == 1)
        snprintf(client->path, sizeof client->path, "%.40s/%s", kept, word);
    else
        snprintf(client->path, sizeof client->path, "/cgit/%s%.40s", word, kept + strlen("/cgit"));
}

static void give_cookie(struct client *client, enum rank rank, uint64_t visitor, int64_t age_s)
{
    client->rank = rank;
    client->visitor = visitor;
    client->born_us = world.now_us - age_s * SECOND_US;
}

static void equip_crawler(struct client *client)
{
    const enum crawlers kind = world.flood->crawlers;

    if (kind == SLEEPERS) {
        snprintf(client->path, sizeof client->path, "%s", "/cgit/remote");
        client->sleep_us = (int64_t)(world.flood->sleep_s * SECOND_US);
        if (world.flood->sleep_varies)
            client->sleep_us = about(client->sleep_us);
        client->cpu_us = 1000;
        return;
    }
    (kind == CHEAP_PAGES ? choose_cheap_page : choose_costly_page)(client);
    if (kind == SHARE)
        give_cookie(client, RANK_CONFIRMED, 99, 3600);
    else if (kind == HOARD)
        give_cookie(client, RANK_RETURNING, 100 + draw() % 10000, 3600);
    else if (kind == INVENT || kind == INVENT_FEW)
        invent(client, kind == INVENT ? UINT32_MAX : 200);
}

static bool is_measured(const struct client *client)
{
    return client->began_us >= world.from_us && client->began_us < world.until_us;
}

static void begin_visit(enum who who)
{
    struct client *client = calloc(1, sizeof *client);

    REQUIRE(client != NULL);
    client->who = who;
    client->began_us = world.now_us;
    if (who == CRAWLER) {
        equip_crawler(client);
    } else if (who == CHEAP) {
        choose_cheap_page(client);
    } else if (who == CLONE || who == FEED) {
        snprintf(client->path, sizeof client->path, "%s",
                 who == CLONE ? "/git/r.git/git-upload-pack" : "/cgit/r.git/atom");
        client->cpu_us = about(who == CLONE ? 600000 : 30000);
    } else {
        choose_costly_page(client);
    }
    if (who == RETURNING || who == AJAX || who == MEMBER)
        give_cookie(client, who == MEMBER ? RANK_MEMBER : RANK_CONFIRMED, 1 + (uint64_t)who, 120);
    world.outcome.of[who].count += is_measured(client);
    list_append(&world.backlog, &client->link);
}

static void end_visit(struct client *client, bool served)
{
    struct visits *visits = &world.outcome.of[client->who];
    const int64_t took_us = world.now_us - client->began_us;

    if (is_measured(client)) {
        visits->refused += client->refused;
        if (served && took_us <= PATIENCE_US)
            world.times_ms[client->who][visits->in_time++ % VISITS_MAX] = took_us / 1000;
    }
    if (client->who == CRAWLER && world.flood->crawlers == SLEEPERS && served &&
        world.now_us < world.until_us)
        begin_visit(CRAWLER);
    free(client);
}

/* A refused page reloads after a second; a person takes two to press the button. */
static void react_to_refusal(struct client *client)
{
    const enum crawlers kind = world.flood->crawlers;
    const bool person = client->who == NEW || client->who == RETURNING;
    const int tries = person                   ? 99
                      : client->who != CRAWLER ? 1
                      : kind == RELOAD         ? 16
                      : kind == PRESS          ? 5
                                               : 1;
    int64_t pause_us = SECOND_US;

    world.outcome.refusals++;
    world.refusing_us += world.flood->refusal_us;
    client->refused = true;
    if (++client->tries >= tries || (person && world.now_us - client->began_us > PATIENCE_US)) {
        end_visit(client, false);
        return;
    }
    if (client->rank == RANK_NEW) {
        give_cookie(client, RANK_RETURNING, draw() | 1, 0);
    } else if (client->rank == RANK_RETURNING && (person || kind == PRESS)) {
        client->rank = RANK_CONFIRMED;
        pause_us = person ? 2 * SECOND_US : SECOND_US;
    }
    list_append(&world.wheel[(world.now_us + pause_us) / STEP_US % WHEEL], &client->link);
}

static void on_decided(struct ticket *ticket)
{
    list_append(ticket->state == TICKET_RUNNING ? &world.running : &world.refused,
                &CONTAINER_OF(ticket, struct client, ticket)->link);
}

static void send_request(struct client *client)
{
    const struct page_address address = {"example.org", "GET", client->path, client->query, ""};
    const bool repeat = client->visitor != 0 && world.now_us - client->born_us < SHIELD_REPEAT_US;

    client->ticket = (struct ticket){
        .cls = classes_find(&world.shield->classes, &address, true, repeat, world.now_us),
        .rank = client->rank,
        .visitor = client->visitor,
        .born_us = client->born_us,
        .welcome = client->who == WELCOME,
        .can_retry = client->who != CLONE && client->who != FEED && client->who != AJAX};
    world.free_workers--;
    shield_arrive(world.shield, &client->ticket, world.now_us);
    world.outcome.would_refuse += client->ticket.over;
    if (client->ticket.state != TICKET_WAITING)
        on_decided(&client->ticket);
}

static struct client *client_at(struct list *link)
{
    return CONTAINER_OF(link, struct client, link);
}

static void run_pages(void)
{
    struct list done;
    const int64_t refusing = min64(divide_up(world.refusing_us, STEP_US), 8);
    int64_t busy = refusing;

    list_init(&done);
    LIST_EACH (link, &world.running)
        busy += client_at(link)->sleep_us <= 0;
    const int64_t share_us = STEP_US * world.cores / max64(max64(busy, 1), world.cores);
    world.refusing_us = max64(0, world.refusing_us - refusing * share_us);
    LIST_EACH (link, &world.running) {
        struct client *client = client_at(link);
        if (client->sleep_us > 0) {
            client->sleep_us -= STEP_US;
        } else if ((client->cpu_us -= share_us) <= 0) {
            list_remove(link);
            list_append(&done, link);
        }
    }
    while (!list_empty(&done)) {
        struct client *client = client_at(list_shift(&done));
        shield_leave(world.shield, &client->ticket, true, world.now_us);
        world.free_workers++;
        end_visit(client, true);
    }
}

static void serve_backlog(void)
{
    for (;;) {
        while (!list_empty(&world.refused)) {
            world.free_workers++;
            react_to_refusal(client_at(list_shift(&world.refused)));
        }
        if (world.free_workers == 0 || list_empty(&world.backlog))
            return;
        send_request(client_at(list_shift(&world.backlog)));
    }
}

static void arrive_at_random(enum who who, double per_second)
{
    const double each_step = per_second * STEP_US / SECOND_US;
    const int chances = 1 + (int)(4 * each_step);

    for (int i = 0; i < chances; i++)
        if (uniform() < each_step / chances)
            begin_visit(who);
}

static void begin_visits(void)
{
    static const int64_t every_ms[ORDINARY] = {
        [CHEAP] = 250, [RETURNING] = 4000, [NEW] = 2000,  [CLONE] = 10000,
        [FEED] = 5000, [MEMBER] = 8000,    [AJAX] = 8000, [WELCOME] = 1000};
    const struct flood *flood = world.flood;
    const double capacity = (double)world.cores * SECOND_US;
    const int64_t since_us = world.now_us - flood->starts_s * SECOND_US;
    const bool flooding = flood->times > 0 && flood->crawlers != SLEEPERS;

    for (int who = 0; who < (flooding ? ORDINARY : RETURNING); who++)
        if ((world.now_us / 1000 + (int64_t)who * 730) % every_ms[who] == 0)
            begin_visit((enum who)who);
    arrive_at_random(ORDINARY, flood->ordinary * capacity / COSTLY_US);
    for (int i = 0; flood->crawlers == SLEEPERS && since_us == 0 && i < flood->times; i++)
        begin_visit(CRAWLER);
    if (flooding && since_us >= 0 &&
        (flood->ends_s == 0 || world.now_us < flood->ends_s * SECOND_US))
        arrive_at_random(CRAWLER, flood->times * capacity /
                                      (flood->crawlers == CHEAP_PAGES ? CHEAP_US : COSTLY_US));
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void free_all(struct list *list)
{
    while (!list_empty(list))
        free(client_at(list_shift(list)));
}

static void conclude(void)
{
    for (int who = 0; who < WHO_COUNT; who++) {
        struct visits *visits = &world.outcome.of[who];
        const size_t count = min_size((size_t)visits->in_time, VISITS_MAX);
        qsort(world.times_ms[who], count, sizeof(int64_t), compare);
        visits->p95_ms = world.times_ms[who][count * 95 / 100];
    }
    world.outcome.overloads = (int)world.shield->overloads;
    while (!list_empty(&world.shield->queue))
        free(CONTAINER_OF(list_shift(&world.shield->queue), struct client, ticket.in_queue));
    for (size_t i = 0; i < WHEEL; i++)
        free_all(&world.wheel[i]);
    free_all(&world.backlog);
    free_all(&world.running);
    free(world.shield);
}

struct outcome flood_run(const struct flood *flood, uint64_t seed)
{
    const uint8_t key[SIPHASH_KEY_SIZE] = {(uint8_t)seed};

    memset(&world, 0, sizeof world);
    world.flood = flood;
    world.random = seed;
    world.cores = flood->cores > 0 ? flood->cores : 2;
    world.free_workers = flood->workers > 0 ? flood->workers : 64;
    world.from_us = (flood->starts_s + SETTLE_S) * SECOND_US;
    world.until_us = world.from_us + MEASURED_S * SECOND_US;
    world.shield = calloc(1, sizeof *world.shield);
    REQUIRE(world.shield != NULL);
    shield_init(world.shield, flood->gateway_cores > 0 ? flood->gateway_cores : world.cores, key,
                0);
    world.shield->on_decided = on_decided;
    world.shield->watch = flood->watch;
    capacity_fix(&world.shield->capacity, flood->running);
    for (size_t i = 0; i < WHEEL; i++)
        list_init(&world.wheel[i]);
    list_init(&world.backlog);
    list_init(&world.running);
    list_init(&world.refused);

    for (; world.now_us <= world.until_us + PATIENCE_US; world.now_us += STEP_US) {
        struct list *due = &world.wheel[world.now_us / STEP_US % WHEEL];
        while (!list_empty(due))
            list_append(&world.backlog, list_shift(due));
        run_pages();
        begin_visits();
        if (world.now_us % (SECOND_US / 20) == 0)
            shield_tick(world.shield, world.now_us);
        serve_backlog();
    }
    world.outcome.slots = world.shield->capacity.slots;
    world.outcome.overloaded = world.shield->overloaded;
    conclude();
    return world.outcome;
}
