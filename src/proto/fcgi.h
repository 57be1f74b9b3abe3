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
bool fcgi_take_long_pair(struct span *rest, struct span *name, struct span *value);

/* Takes one name-value pair from the front of `rest`. False if it is cut short. */
static inline bool fcgi_take_pair(struct span *rest, struct span *name, struct span *value)
{
    const uint8_t *lengths = (const uint8_t *)rest->text;

    if (rest->length < 2 || ((lengths[0] | lengths[1]) & 0x80) ||
        2U + lengths[0] + lengths[1] > rest->length)
        return fcgi_take_long_pair(rest, name, value);
    *name = (struct span){rest->text + 2, lengths[0]};
    *value = (struct span){name->text + name->length, lengths[1]};
    *rest =
        (struct span){value->text + value->length, rest->length - 2 - name->length - value->length};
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
