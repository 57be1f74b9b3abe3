/* fcgi.h: FastCGI 1.0 records, in both directions: buffers in, values out. No I/O.
 * The writers return false when memory runs out. */
#ifndef STINTD_PROTO_FCGI_H
#define STINTD_PROTO_FCGI_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include <fastcgi.h>

#include "base/text.h"

/* The content of BEGIN_REQUEST, END_REQUEST and UNKNOWN_TYPE is this long. */
#define FCGI_BODY_LEN 8

enum parse { PARSE_MORE, PARSE_DONE, PARSE_BAD };

struct fcgi_record {
    uint8_t type;
    uint16_t id;
    size_t length;
    size_t padding;
};

/* Looks at the front of `in`. PARSE_DONE: a whole record is there. PARSE_BAD: not FastCGI 1. */
enum parse fcgi_peek(struct buffer *in, struct fcgi_record *record);
/* Removes the record that fcgi_peek found, moving its content to `content` or dropping it. */
bool fcgi_take(struct buffer *in, const struct fcgi_record *record, struct buffer *content);
/* Likewise for a record with a fixed body. False if its length is wrong. */
bool fcgi_take_body(struct buffer *in, const struct fcgi_record *record,
                    uint8_t body[FCGI_BODY_LEN]);

/* A length is one byte, or four if the first has its top bit set. */
static inline bool fcgi_take_length(struct span *rest, size_t *length)
{
    const uint8_t *b = (const uint8_t *)rest->text;
    size_t size = 1;

    if (rest->length == 0)
        return false;
    *length = b[0];
    if (b[0] & 0x80) {
        if (rest->length < (size = 4))
            return false;
        *length = (size_t)(b[0] & 0x7f) << 24 | (size_t)b[1] << 16 | (size_t)b[2] << 8 | b[3];
    }
    *rest = (struct span){rest->text + size, rest->length - size};
    return true;
}

/* Takes one name-value pair from the front of `rest`. False if it is cut short. */
static inline bool fcgi_take_pair(struct span *rest, struct span *name, struct span *value)
{
    /* Each has 31 bits, so their sum cannot overflow. */
    if (!fcgi_take_length(rest, &name->length) || !fcgi_take_length(rest, &value->length) ||
        name->length + value->length > rest->length)
        return false;
    name->text = rest->text;
    value->text = name->text + name->length;
    *rest = (struct span){value->text + value->length, rest->length - name->length - value->length};
    return true;
}

/* One record; with no content, the end of a stream. */
bool fcgi_put(struct buffer *out, uint8_t type, uint16_t id, const void *content, size_t length);
/* Moves all of `data` into as many records as it takes; none if it is empty. */
bool fcgi_put_stream(struct buffer *out, uint8_t type, uint16_t id, struct buffer *data);
bool fcgi_put_begin(struct buffer *out, uint16_t id, bool keep_connection);
bool fcgi_put_end(struct buffer *out, uint16_t id, uint8_t protocol_status);
/* Adds a pair, unframed, to the content of a record to come. */
bool fcgi_put_pair(struct buffer *content, struct span name, struct span value);

#endif
