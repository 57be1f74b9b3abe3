/* from_handler.c: the input is what a FastCGI handler sends before it closes the connection.
 * The call yields exactly the content of the records before the first fault, and is done only if
 * a proper END_REQUEST follows them. */
#include "config.h"

#include <string.h>
#include <unistd.h>

#include "fuzz.h"
#include "handler/call.h"
#include "proto/fcgi.h"

static void pump(void *context)
{
    call_pump(*(struct call **)context);
}

static void expect(struct buffer *buffer, struct span content)
{
    REQUIRE(buffer_length(buffer) >= content.length);
    REQUIRE(fuzz_same((struct span){fuzz_content(buffer).text, content.length}, content));
    buffer_drain(buffer, content.length);
}

static void check_outcome(struct call *call, struct span rest)
{
    struct fuzz_record record;
    bool done = false;

    while (fuzz_take_record(&rest, &record) && record.id == 1) {
        if (record.type != FCGI_STDOUT && record.type != FCGI_STDERR) {
            done = record.type == FCGI_END_REQUEST && record.content.length == 8 &&
                   record.content.text[4] == FCGI_REQUEST_COMPLETE;
            break;
        }
        expect(record.type == FCGI_STDOUT ? &call->out : &call->err, record.content);
    }
    REQUIRE(buffer_empty(&call->out) && buffer_empty(&call->err));
    REQUIRE(call->state == (done ? CALL_DONE : CALL_BROKEN));
    REQUIRE(done == (*call->cause == '\0'));
}

static void run_call(const struct conf *conf, int listener, struct span input, size_t piece)
{
    struct event_base *loop = task_loop_new();
    struct handlers *handlers = handlers_new(loop);
    struct vars vars = {.count = 0};
    struct task task;
    struct call *call = NULL;

    task_init(&task, loop, pump, &call);
    call = call_start(handlers, conf, conf->handlers, &vars, "/", &task);
    call->body_ended = true;
    call_pump(call);
    const int fd = accept(listener, NULL, NULL);
    for (size_t at = 0; at < input.length; at += piece) {
        REQUIRE(write(fd, input.text + at, min_size(piece, input.length - at)) > 0);
        event_base_loop(loop, EVLOOP_NONBLOCK);
    }
    close(fd);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    check_outcome(call, input);

    call_free(call);
    task_cancel(&task);
    vars_free(&vars);
    handlers_free(handlers);
    event_base_free(loop);
}

void fuzz_one(struct span input)
{
    static struct conf *conf;
    static int listener;

    if (conf == NULL) {
        conf = fuzz_conf("[handler app]\nfastcgi = app.sock\nkeepalive = 1\n");
        const struct socket_address *address = conf->handlers->fastcgi.addresses;
        listener = socket(AF_UNIX, SOCK_STREAM, 0);
        REQUIRE(bind(listener, (const struct sockaddr *)&address->storage, address->length) == 0);
        REQUIRE(listen(listener, 1) == 0);
    }
    const int free_descriptor = fuzz_free_descriptor();
    /* With more, the call would wait for its answer to be taken. */
    input.length = min_size(input.length, STREAM_CHUNK / 2);
    run_call(conf, listener, input, input.length / (1 + input.length % 4) + 1);
    REQUIRE(fuzz_free_descriptor() == free_descriptor);
}
