/* address_file.c: the input is a file of addresses, networks and ranges, in lines or JSON. No
 * message repeats other text of it. If it has no mistake, its ranges are in order, and the index
 * finds both ends of each. */
#include "config.h"

#include <string.h>

#include "conf/data_version.h"
#include "fuzz.h"

static void check_family(const struct netset *set, const struct netset_family *family, bool v4)
{
    for (size_t i = 0; i < family->count; i++) {
        const struct network *range = &family->ranges[i];
        REQUIRE(memcmp(&range->first, &range->last, sizeof range->last) <= 0);
        REQUIRE(i == 0 || memcmp(&range[-1].last, &range->first, sizeof range->first) < 0);
        REQUIRE(addr_is_v4(&range->first) != v4 || netset_contains(set, &range->first));
        REQUIRE(addr_is_v4(&range->last) != v4 || netset_contains(set, &range->last));
    }
}

void fuzz_one(struct span input)
{
    const char *problem = NULL;
    struct data_version *version =
        data_version_open(DATA_NETWORKS, fuzz_file("networks", input), &problem);

    REQUIRE(version != NULL);
    data_version_read(version);
    /* It could be the key file, named by mistake. */
    for (size_t i = 0; i < version->report.count; i++)
        REQUIRE(strstr(version->report.findings[i].text, "s3cret") == NULL);
    if (version->report.errors == 0) {
        check_family(&version->networks, &version->networks.v4, true);
        check_family(&version->networks, &version->networks.v6, false);
    }
    data_version_free(version);
}
