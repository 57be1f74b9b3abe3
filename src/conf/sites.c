/* sites.c: ties the sections that a [site] includes to its conditions. sections.c has read them,
 * and put the site's name before theirs. */
#include "config.h"

#include "conf/loader.h"

/* It changes no result, but snippets, warnings and the staff pages look at a handler alone. */
static void fill_gaps(struct conditions *own, const struct conditions *site)
{
    own->paths = own->paths.count > 0 ? own->paths : site->paths;
    own->hosts = own->hosts.count > 0 ? own->hosts : site->hosts;
    own->ips = own->ips.given ? own->ips : site->ips;
    own->headers = own->headers.count > 0 ? own->headers : site->headers;
    own->vars = own->vars.count > 0 ? own->vars : site->vars;
}

void sites_link(struct loader *loader)
{
    struct conf *conf = loader->conf;
    const struct site *site = NULL;

    /* A site's sections follow it directly. */
    for (size_t i = 0; i < loader->section_count; i++) {
        const struct section *section = &loader->sections[i];
        if (section->kind == SECTION_SITE) {
            struct site *next = section->object;
            next->match = &conf->matches[conf->match_count];
            conf->matches[conf->match_count++] =
                (struct match){section->place.section, next->conditions};
            site = next;
        } else if (section->site != NULL) {
            REQUIRE(site != NULL && site->name == section->site);
            section_conditions(section)->site = site;
            if (section->kind == SECTION_HANDLER)
                fill_gaps(section_conditions(section), &site->conditions);
        }
    }
}

void check_site(struct loader *loader, const struct section *section)
{
    if (section->faulty)
        return;
    if (section_entry(section, "include") == NULL && section_entry(section, "refusal_page") == NULL)
        report_error(loader->report, section->place,
                     "needs include, which names the files with its rules, or refusal_page");
    else if (!section_has_conditions(section))
        report_warning(loader->report, section->place,
                       "has no condition, such as host, so it holds for every request");
}
