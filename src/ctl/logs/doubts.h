/* doubts.h: notices when the clients of a log cannot be a site's visitors, which means that its
 * lines were misread or name a proxy. It keeps a fair sample of the requests, of a fixed size. */
#ifndef STINTD_CTL_LOGS_DOUBTS_H
#define STINTD_CTL_LOGS_DOUBTS_H

#include "admit/facts.h"
#include "ctl/logs/line.h"

#define DOUBTS_SAMPLE 1000

struct traffic;

/* Start with zeros. */
struct doubts {
    int64_t requests;
    int64_t ambiguous, without_address, proxy_untrusted, overlong; /* among them */
    uint64_t chance;
    struct sampled {
        char client[ADDR_TEXT_SIZE];
        bool is_local;
        uint32_t agent; /* a hash, or 0 if the log has none */
    } sample[DOUBTS_SAMPLE];
};

void doubts_add(struct doubts *doubts, const struct line *line, const struct facts *facts);
/* Adds a warning for each thing that looks impossible, with its likely cause and the cure. */
void doubts_warn(struct doubts *doubts, struct traffic *traffic);

#endif
