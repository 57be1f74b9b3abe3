/* networks.c: shows what a gateway would read from address files, so that a script can judge a
 * download before it puts it in place. */
#include "config.h"

#include <string.h>

#include "conf/data_version.h"
#include "ctl/commands.h"

/* As a network if it is one, and otherwise as a range. */
static const char *format(const struct network *range, char text[2 * ADDR_TEXT_SIZE])
{
    char last[ADDR_TEXT_SIZE];
    struct network network;
    int spare = 0;

    for (size_t i = 0; i < sizeof range->first.bytes; i++)
        for (unsigned bits = range->first.bytes[i] ^ range->last.bytes[i]; bits != 0; bits >>= 1)
            spare++;
    if (spare <= (addr_is_v4(&range->first) ? ADDR_V4_BITS : ADDR_BITS) &&
        network_parse(addr_format(&range->first, ADDR_V4_BITS - spare, ADDR_BITS - spare, text),
                      &network) == NULL &&
        memcmp(&network, range, sizeof network) == 0)
        return text;
    const size_t length = strlen(addr_format(&range->first, ADDR_V4_BITS, ADDR_BITS, text));
    snprintf(text + length, ADDR_TEXT_SIZE + 1, "-%s",
             addr_format(&range->last, ADDR_V4_BITS, ADDR_BITS, last));
    return text;
}

static void print_family(struct ctl *ctl, const struct netset_family *family)
{
    char text[2 * ADDR_TEXT_SIZE];

    for (size_t i = 0; i < family->count; i++) {
        if (ctl->json)
            json_text(&ctl->out, NULL, format(&family->ranges[i], text));
        else
            puts(format(&family->ranges[i], text));
    }
}

static enum ctl_status run(struct ctl *ctl)
{
    const char *problem = NULL;

    if (!ctl_expect(ctl, 1, 1))
        return CTL_USAGE;
    struct data_version *version = data_version_open(DATA_NETWORKS, ctl->args[0], &problem);
    if (version != NULL) {
        data_version_read(version);
        report_print(&version->report);
        problem = version->report.errors > 0 ? "it has mistakes" : version->suspect;
    }
    if (version != NULL && problem == NULL) {
        json_open(&ctl->out, "networks", '[');
        print_family(ctl, &version->networks.v4);
        print_family(ctl, &version->networks.v6);
        json_close(&ctl->out, ']');
    }
    data_version_free(version);
    return problem == NULL ? CTL_FINE
                           : ctl_fail(ctl, "%s cannot be used: %s", ctl->args[0], problem);
}

const struct command networks_command = {
    "networks", "FILE", "check an address file, and print its networks",
    "Reads it as @FILE in a setting would, and prints one network or range a line, in order.\n"
    "Exits with 1 if it has a mistake or is empty, as a failed download would be.\n",
    run};
