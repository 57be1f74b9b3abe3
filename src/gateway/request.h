/* request.h: a request and the gateway, as the files of this folder share them. */
#ifndef STINTD_GATEWAY_REQUEST_H
#define STINTD_GATEWAY_REQUEST_H

#include "admit/facts.h"
#include "base/list.h"
#include "gateway/gateway.h"
#include "gateway/slots.h"
#include "gateway/spool.h"
#include "gateway/stats.h"
#include "handler/call.h"
#include "proto/head.h"
#include "store/store.h"

struct gateway {
    struct event_base *loop;
    struct conf *conf;
    struct store *store;
    struct handlers *handlers;
    struct spool_budget spool_budget;
    struct list requests;
    int64_t request_count;
    struct gates gates;
    struct reload *reloads; /* second_try.c's; NULL until it needs them */
    struct key_watch *key_watch;
    struct task tick;
    int64_t clock_lead_ms; /* of the wall clock over the steady one, at the last tick */
    struct stats stats;
};

/* Each step is a function that returns the next one, or STEP_WAIT to be run again on a wake. */
enum step {
    STEP_ARRIVE,
    STEP_STANDING,
    STEP_SLOTS,
    STEP_QUEUE,
    STEP_ASK,
    STEP_VERDICT,
    STEP_DELAY,
    STEP_SPOOL,
    STEP_CALL,
    STEP_QUOTA,
    STEP_RELAY,
    STEP_DRAIN,
    STEP_FLUSH,
    STEP_DONE,
    STEP_WAIT
};

struct request {
    struct list in_gateway;
    struct task task;
    struct gateway *gateway;
    struct conf *conf;   /* held: the rules that it began with */
    struct front *front; /* NULL once the client has gone */
    int64_t deadline_ms; /* of this step; 0 as it begins */
    enum step step;

    bool vars_too_large;
    struct vars vars;
    struct facts facts;
    const struct handler *handler;
    struct feed_wait feed_wait;
    struct slots slots;
    struct store_call store_call;
    bool exempt; /* from every limit */
    bool admitted;
    bool counted;     /* in the statistics */
    int status;       /* of the handler's answer, once that is known */
    int64_t asked_us; /* when it began to wait for Redis, or 0 */
    struct store_call status_charge, time_charge;
    struct store_call *peek; /* the quota page's */

    int64_t body_length; /* as announced, or LENGTH_UNKNOWN */
    int64_t body_read;
    bool body_ended; /* the front has given all of it */
    struct spool body;

    struct call *call;
    int64_t call_started_ms; /* 0 before the call, and after it */
    uint64_t moved;          /* the call's count when the deadline was last renewed */
    struct call *overrun;    /* the call, if it works on after the gateway has given up on it */
    int64_t overrun_ends_ms;
    struct head head;
    bool answer_begun; /* the handler's head is in `answer`, so no other answer is possible */
    bool answer_cut;
    bool spool_failed; /* for the answer, which has been logged */
    struct spool answer;
    struct evbuffer *errors;
};

void request_free(struct request *request);
/* Logs what went wrong with this request. */
void request_log_fault(const struct request *request, const char *event, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* When the call reaches `max_time`, or INT64_MAX. */
int64_t request_call_ends_ms(const struct request *request);
/* Waits for the step's deadline, which is `ms` after its start or the last `progress`. Returns
 * true once that has passed. */
bool request_timed_out(struct request *request, int64_t ms, bool progress);

/* admission.c: whether the request may go on. */
enum step step_arrive(struct request *request);
enum step step_standing(struct request *request);
enum step step_slots(struct request *request);
enum step step_queue(struct request *request);
enum step step_ask(struct request *request);
enum step step_verdict(struct request *request);
enum step step_delay(struct request *request);

/* outcome.c: the charges and releases that follow from the handler's run. */
void outcome_note_status(struct request *request, int status);
/* The answer is whole, or no more of it is wanted. */
void outcome_end_call(struct request *request);
/* The handler has ended, or will never start. May be repeated. */
void outcome_note_end(struct request *request);
/* Acts on the charges that the store has made. Returns whether any is still under way. */
bool outcome_pending(struct request *request);
/* Whether a slow client would cost it a slot or time, so that both bodies are to be spooled. */
bool outcome_needs_haste(const struct request *request);

/* body.c: the request's body. */
enum step step_spool(struct request *request);
/* Fills the call's body. Returns STEP_RELAY, or the next step if the body is bad. */
enum step body_forward(struct request *request);
enum step body_timed_out(struct request *request);
/* Drops what has arrived, since a web server may read no answer until it has sent its body. */
void body_discard(struct request *request);

/* quota.c: takes the place of the handler's run. */
enum step step_quota(struct request *request);

/* relay.c: the handler's run and its answer. */
enum step step_call(struct request *request);
enum step step_relay(struct request *request);
enum step step_drain(struct request *request);
enum step step_flush(struct request *request);
/* Ends the call, and answers with this status or, if an answer has begun, cuts it off. */
enum step relay_fail(struct request *request, int status);

#endif
