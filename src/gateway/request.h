/* request.h: a request and the gateway. Private to this folder. */
#ifndef STINTD_GATEWAY_REQUEST_H
#define STINTD_GATEWAY_REQUEST_H

#include "admit/admit.h"
#include "base/list.h"
#include "gateway/file_watch.h"
#include "gateway/gateway.h"
#include "gateway/quota_warnings.h"
#include "gateway/shield.h"
#include "gateway/slots.h"
#include "gateway/spool.h"
#include "gateway/waiters.h"
#include "handler/call.h"
#include "pages/challenge.h"
#include "proto/head.h"
#include "stats/stats.h"
#include "store/keys/cache.h"
#include "store/store.h"
#include "store/usage/recorder.h"

struct gateway {
    struct event_base *loop;
    struct conf *conf;
    struct store *store;
    struct key_cache *key_cache; /* NULL until a configuration has its keys in Redis */
    struct recorder *recorder;   /* NULL until a configuration has usage = yes */
    struct quota_warnings warnings;
    struct handlers *handlers;
    struct spool_budget spool_budget;
    struct list requests;
    int64_t request_count;
    int64_t places_taken;     /* of max_requests */
    int64_t awaiting_process; /* requests in STEP_PROCESS */
    struct semaphores semaphores;
    struct waiters waiters;
    struct challenges challenges;
    struct shields *shields; /* NULL until a configuration has one */
    struct file_watch file_watch;
    struct task tick;
    int64_t clock_lead_ms; /* of the wall clock over the steady one, at the last tick */
    struct stats stats;
};

/* Each step is a function that returns the next one, or STEP_WAIT to be run again on a wake. */
enum step {
    STEP_KEYS, /* waits for Redis to say whose its API key is */
    STEP_ARRIVE,
    STEP_PEEK,   /* reads a short body that a condition asks about */
    STEP_PLAN,   /* waits for the manual bans */
    STEP_BUFFER, /* reads the whole body before admission, so that a slow upload holds no slot */
    STEP_SHIELD,
    STEP_SLOTS,
    STEP_QUEUE,
    STEP_ASK,
    STEP_VERDICT, /* waits for the store */
    STEP_DELAY,   /* waits for its turn in a leaky bucket */
    STEP_RECHECK, /* after that, since other requests may have used up a `count = status` meanwhile
                   */
    STEP_SERVE,   /* chooses among the next steps */
    STEP_QUOTA,
    STEP_STAFF_PAGE,
    STEP_PASS,   /* tells the web server that it may run the page */
    STEP_REPORT, /* follows mod_stintd's report of that run */
    STEP_SPOOL,  /* reads the whole body after admission, because it cannot be streamed */
    STEP_CALL,
    STEP_PROCESS, /* waits for a CGI process that a greedy client has to give up */
    STEP_RELAY,
    STEP_DRAIN,   /* the client has gone, and the handler works on */
    STEP_OVERRUN, /* the gateway has given up on the handler, which still holds its slots */
    STEP_FLUSH,
    STEP_DONE,
    STEP_WAIT
};

/* Of a page that the web server runs. */
struct page_run {
    int64_t waits_since_ms; /* for its client; 0 while it works */
    int64_t waited_ms;      /* before that */
};

struct request {
    struct list in_gateway;
    struct task task;
    struct gateway *gateway;
    struct conf *conf;   /* held: the rules that it began with */
    struct front *front; /* NULL once the client has gone, or has its answer */
    bool front_blocks;
    uint64_t client; /* its address, or IPv6 /64 */
    bool has_place;  /* among max_requests; it loses that if it gives way to another client */
    enum step step;
    int64_t deadline_ms; /* of this step; 0 as it begins */

    bool vars_too_large;
    struct vars vars;
    struct key_wait key_wait;
    struct admission admission;
    struct override_wait override_wait;
    struct price price; /* its limit is NULL unless the usage waits for the status */
    struct slots slots;
    struct shield_call *shield; /* NULL unless it has met one */
    int slot_tries;
    struct waiter waiter;

    struct store_call *status_charge, *time_charge; /* NULL unless there is something to charge */
    struct store_call *recheck, *peek;              /* the latter is a built-in page's */
    int64_t asked_us;                               /* when it began to wait for Redis, or 0 */

    int64_t body_length; /* as announced, or LENGTH_UNKNOWN */
    int64_t body_read;
    bool body_ended; /* the front has given all of it */
    struct spool body;

    struct page_run page_run;
    struct call *call;
    int64_t call_started_ms; /* 0 before the call, and after it */
    uint64_t moved;          /* the call's count when the deadline was last renewed */
    struct head head;
    int status;        /* of the handler's answer, once that is known */
    bool answer_begun; /* the handler's head is in `answer`, so no other answer is possible */
    bool answer_cut;
    bool spool_failed; /* for the answer, which has been logged */
    struct spool answer;
    struct buffer errors;

    struct store_call store_call; /* last, since its large `operation` is not zeroed */
};

/* request.c */
void request_free(struct request *request);
void request_enter(struct request *request, enum step step);
/* Both must have a handler. They may have begun under different configurations. */
bool request_same_handler(const struct request *a, const struct request *b);
/* When the call reaches `max_time`, or INT64_MAX. */
int64_t request_call_ends_ms(const struct request *request);
/* Waits for the step's deadline, which is `ms` after its start or the last `progress`. Returns
 * true once that has passed. */
bool request_timed_out(struct request *request, int64_t ms, bool progress);
/* Call it each time before a step queues or delays the request. False if the web server cannot
 * spare the worker, and the request is to be refused. */
bool request_may_wait(struct request *request);

/* gateway.c */
struct gauges gateway_gauges(const struct gateway *gateway);

/* request_log.c */
void request_log_fault(const struct request *request, const char *event, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Also one that a watching limit would have made. */
void request_log_decision(struct request *request, const struct decision *decision);
void request_log_block(struct request *request);
void request_log_new_bans(const struct request *request);

/* admission.c: drives admit/, and waits for what it needs. */
enum step step_keys(struct request *request);
enum step step_arrive(struct request *request);
enum step step_plan(struct request *request);
enum step step_slots(struct request *request);
enum step step_queue(struct request *request);
enum step step_ask(struct request *request);
enum step step_verdict(struct request *request);
enum step step_delay(struct request *request);
enum step step_recheck(struct request *request);
enum step step_serve(struct request *request);

/* shield.c */
enum step step_shield(struct request *request);

/* answer.c: the gateway's own answers. Each queues one, and returns the next step. */
/* Logs and counts the admission's decision, and answers it. */
enum step answer_decision(struct request *request);
/* Ends the call, and answers with this status or, if an answer has begun, cuts it off. */
enum step answer_failure(struct request *request, int status);
enum step step_quota(struct request *request);
enum step step_staff_page(struct request *request);

/* fairness.c: for a request that finds something used up by another address. */
enum resource {
    RESOURCE_REQUESTS,
    RESOURCE_SPOOL,
    RESOURCE_PROCESSES,
    RESOURCE_CONNECTIONS,      /* the kept ones that are in use */
    RESOURCE_CONNECTION_QUEUE, /* those, and the places in the queue for them */
    RESOURCE_SLOTS             /* of the shield or shared cap that the request waits for */
};
enum fairness { FAIRNESS_NO_HOG, FAIRNESS_HOG_STAYS, FAIRNESS_SHED };
uint64_t fairness_client(const struct facts *facts);
enum fairness fairness_make_room(const struct request *needy, enum resource resource);
/* When a request that has been in a queue since then should next look for a hog. */
int64_t fairness_next_look_ms(int64_t since_ms, int64_t now_ms);
/* An unread answer keeps its slots once the spool is full. Returns whether one has given way. */
bool fairness_free_slot(const struct request *needy);
enum spool_result fairness_spill(const struct request *request, struct spool *spool);

/* probe.c: queues the answer if it is the probe of stintctl check, and returns whether it is. */
bool probe_answer(struct request *request);

/* metering.c: for usage = yes. */
/* The request is passed on to its handler or page. */
void metering_note_run(struct request *request);
/* For a request that has a `price`. */
void metering_note_status(struct request *request, int status);
/* The gateway answers it itself. */
void metering_note_decision(struct request *request);

/* outcome.c: the charges and releases that follow from the handler's run. */
void outcome_note_status(struct request *request, int status);
/* The answer is whole, or no more of it is wanted. Returns STEP_OVERRUN or STEP_FLUSH. */
enum step outcome_end_call(struct request *request);
/* The handler has ended, or will never start. */
void outcome_note_end(struct request *request);
/* Acts on the charges that the store has made. Returns whether any is still under way. */
bool outcome_pending(struct request *request);
/* Whether a slow client would cost it a slot or time, so that both bodies are to be spooled. */
bool outcome_must_buffer(const struct request *request);

/* verdict.c: for a page that the web server runs itself. */
void verdict_prepare(struct request *request);
enum step step_pass(struct request *request);
enum step step_report(struct request *request);

/* body.c: the request's body. */
enum step step_peek(struct request *request);
enum step step_buffer(struct request *request);
enum step step_spool(struct request *request);
/* Fills the call's body. Returns STEP_RELAY, or the next step if the body is bad. */
enum step body_forward(struct request *request);
enum step body_timed_out(struct request *request);
/* Drops what has arrived, since a web server may read no answer until it has sent its body. */
void body_discard(struct request *request);

/* relay.c: the handler's run and its answer. */
enum step step_call(struct request *request);
enum step step_process(struct request *request);
enum step step_relay(struct request *request);
enum step step_drain(struct request *request);
enum step step_overrun(struct request *request);
enum step step_flush(struct request *request);

#endif
