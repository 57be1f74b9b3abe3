/* check_shield.c: checks [shield] and [login]. */
#include "config.h"

#include "conf/loader.h"

void check_shield(struct loader *loader, const struct section *section)
{
    const struct shield_conf *shield = section->object;

    if (loader->conf->role == CONF_FOR_ONESHOT)
        report_error(loader->report, section->place,
                     "the shield needs the daemon, since stint.fcgi's processes share no memory");
    for (const struct section *earlier = loader->sections; earlier < section; earlier++) {
        if (earlier->kind == SECTION_SHIELD && !section_has_conditions(earlier) &&
            (earlier->site == NULL || earlier->site == section->site)) {
            report_warning(loader->report, section->place,
                           "is never used, since the shield at %s:%d takes every request first",
                           earlier->place.file, earlier->place.line);
            break;
        }
    }
    loader->conf->has_login_cookies |=
        shield->login_cookies.count > 0 || loader->conf->login_count > 0;
}

void check_login(struct loader *loader, const struct section *section)
{
    if (section_entry(section, "cookie") == NULL && !section->faulty)
        report_error(loader->report, section->place,
                     "needs cookie, the name of the cookie that a login sets");
}
