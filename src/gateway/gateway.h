/* gateway.h: takes a request from arrival to answer, whichever front it came through. */
#ifndef STINTD_GATEWAY_GATEWAY_H
#define STINTD_GATEWAY_GATEWAY_H

#include "admit/question.h"
#include "base/json.h"
#include "base/stream.h"
#include "conf/conf.h"
#include "proto/vars.h"

struct gateway;
struct request;
struct shield_view;

enum body_state { BODY_MORE, BODY_ENDED };
enum channel { CHANNEL_ANSWER, CHANNEL_ERRORS };

/* What a front does for one request. Its calls may use request_wake and request_abandon. */
struct front {
    /* Appends what has arrived. The front wakes the request when more does. */
    enum body_state (*read_body)(struct front *front, struct buffer *to);
    /* Takes all of `data`; or none, and wakes the request when there is room. */
    void (*write_answer)(struct front *front, enum channel channel, struct buffer *data);
    /* The last call. If the answer is not `whole`, the web server must not be told that it is. */
    void (*finish)(struct front *front, bool whole);
    /* Its calls block, so the body must be read before a handler is started. */
    bool blocks;
    struct question question;
    /* Only if it is `from_module`: takes all of `verdict`, and ends the answer. From then on the
     * body is the module's report. */
    void (*await_report)(struct front *front, struct buffer *verdict);
};

/* NULL, after a log line, if it cannot be set up. */
struct gateway *gateway_new(struct event_base *loop, struct conf *conf);
/* Cuts off the requests that are left; their fronts must have abandoned them. Takes NULL too. */
void gateway_free(struct gateway *gateway);
/* New requests get these rules; those in progress keep theirs. False, after a log line, if memory
 * runs out; nothing has changed then. */
bool gateway_reconfigure(struct gateway *gateway, struct conf *conf);
void gateway_note_reload(struct gateway *gateway, bool swapped);
const struct conf *gateway_conf(const struct gateway *gateway);
struct store *gateway_store(const struct gateway *gateway);
/* Writes the statistics as members of the object that is open. */
void gateway_write_stats(const struct gateway *gateway, struct json *json);
void gateway_write_shields(const struct gateway *gateway, struct json *json);
/* Fills in the view of the shield that it names, and changes nothing. False if there is none. */
bool gateway_describe_visit(struct gateway *gateway, struct vars *vars, struct shield_view *view);
/* The daemon is stopping: frees the workers that its kept connections hold. */
void gateway_wind_down(struct gateway *gateway);
/* Before gateway_free: runs the loop until usage and warnings are stored, for at most 2 s. */
void gateway_settle(struct gateway *gateway);
/* Whether no request and no child process is left. */
bool gateway_idle(const struct gateway *gateway);

/* Takes over the memory of `vars`; NULL stands for variables over VARS_MAX_SIZE. No call of
 * the front is made before this returns. NULL if memory runs out. */
struct request *request_start(struct gateway *gateway, struct front *front, struct vars *vars);
void request_wake(struct request *request);
/* The client has gone. The front gets no further call, and must forget the request. */
void request_abandon(struct request *request);

#endif
