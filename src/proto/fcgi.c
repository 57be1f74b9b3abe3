#include "config.h"

#include "proto/fcgi.h"

#define SHORT_LENGTH_MAX 127

enum parse fcgi_peek(struct buffer *in, struct fcgi_record *record)
{
    const uint8_t *header = (const uint8_t *)buffer_bytes(in).text;
    const size_t count = buffer_length(in);

    if (count > 0 && header[0] != FCGI_VERSION_1)
        return PARSE_BAD;
    if (count < FCGI_HEADER_LEN)
        return PARSE_MORE;
    record->type = header[1];
    record->id = (uint16_t)(header[2] << 8 | header[3]);
    record->length = (size_t)header[4] << 8 | header[5];
    record->padding = header[6];
    const size_t whole = FCGI_HEADER_LEN + record->length + record->padding;
    return buffer_length(in) >= whole ? PARSE_DONE : PARSE_MORE;
}

bool fcgi_take(struct buffer *in, const struct fcgi_record *record, struct buffer *content)
{

    buffer_drain(in, FCGI_HEADER_LEN);
    const bool moved = content != NULL && buffer_move(in, content, record->length);
    buffer_drain(in, record->padding + (moved ? 0 : record->length));
    return moved || content == NULL;
}

bool fcgi_take_body(struct buffer *in, const struct fcgi_record *record,
                    uint8_t body[FCGI_BODY_LEN])
{
    if (record->length != FCGI_BODY_LEN)
        return false;
    memcpy(body, buffer_bytes(in).text + FCGI_HEADER_LEN, FCGI_BODY_LEN);
    buffer_drain(in, FCGI_HEADER_LEN + FCGI_BODY_LEN + record->padding);
    return true;
}

struct header {
    uint8_t bytes[FCGI_HEADER_LEN];
};

static struct header header_of(uint8_t type, uint16_t id, size_t length)
{
    return (struct header){{FCGI_VERSION_1, type, (uint8_t)(id >> 8), (uint8_t)id,
                            (uint8_t)(length >> 8), (uint8_t)length}};
}

bool fcgi_put(struct buffer *out, uint8_t type, uint16_t id, const void *content, size_t length)
{
    const struct header header = header_of(type, id, length);

    REQUIRE(length <= FCGI_MAX_LENGTH);
    return buffer_add(out, &header, sizeof header) && buffer_add(out, content, length);
}

bool fcgi_put_stream(struct buffer *out, uint8_t type, uint16_t id, struct buffer *data)
{
    while (buffer_length(data) > 0) {
        const size_t length = min_size(buffer_length(data), FCGI_MAX_LENGTH);
        const struct header header = header_of(type, id, length);
        /* With the header before its content, the whole block can be handed on. */
        const bool joined = buffer_try_prepend(data, &header, sizeof header);
        if ((!joined && !buffer_add(out, &header, sizeof header)) ||
            !buffer_move(data, out, length + (joined ? sizeof header : 0)))
            return false;
    }
    return true;
}

bool fcgi_put_begin(struct buffer *out, uint16_t id, bool keep_connection)
{
    const uint8_t body[FCGI_BODY_LEN] = {0, FCGI_RESPONDER, keep_connection ? FCGI_KEEP_CONN : 0};
    return fcgi_put(out, FCGI_BEGIN_REQUEST, id, body, sizeof body);
}

bool fcgi_put_end(struct buffer *out, uint16_t id, uint8_t protocol_status)
{
    const uint8_t body[FCGI_BODY_LEN] = {0, 0, 0, 0, protocol_status};
    return fcgi_put(out, FCGI_END_REQUEST, id, body, sizeof body);
}

static size_t encode_length(uint8_t *at, size_t length)
{
    if (length <= SHORT_LENGTH_MAX) {
        at[0] = (uint8_t)length;
        return 1;
    }
    at[0] = (uint8_t)(length >> 24 | 0x80);
    at[1] = (uint8_t)(length >> 16);
    at[2] = (uint8_t)(length >> 8);
    at[3] = (uint8_t)length;
    return 4;
}

bool fcgi_put_pair(struct buffer *content, struct span name, struct span value)
{
    uint8_t lengths[8];
    size_t used = encode_length(lengths, name.length);

    used += encode_length(lengths + used, value.length);
    return buffer_add(content, lengths, used) && buffer_add(content, name.text, name.length) &&
           buffer_add(content, value.text, value.length);
}
