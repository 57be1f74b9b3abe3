#include "config.h"

#include "pages/identity.h"

#include <string.h>

#define NAME_VARIABLE "STINTD_KEY_NAME"
#define PLAN_VARIABLE "STINTD_PLAN"

static const struct api_key *identity_of(struct admission *admission)
{
    static const struct api_key nobody = {.name = NULL};
    const struct conf *conf = admission->facts.conf;
    const struct api_key *key = conf_lists_keys(conf) ? facts_key(&admission->facts) : &nobody;

    return key->conflict ? &nobody : key;
}

void identity_set_variables(struct admission *admission)
{
    const struct api_key *key = identity_of(admission);
    struct vars *vars = admission->facts.vars;

    vars_remove_every_form(vars, NAME_VARIABLE);
    vars_remove_every_form(vars, PLAN_VARIABLE);
    if (key->name != NULL)
        vars_add(vars, span_of(NAME_VARIABLE), span_of(key->name));
    if (key->plan != NULL)
        vars_add(vars, span_of(PLAN_VARIABLE), span_of(key->plan));
}

static bool add_header(struct buffer *to, const char *name, const char *value, const char *newline)
{
    return name == NULL || value == NULL || !keyring_name_is_usable(value) ||
           buffer_printf(to, "%s: %s%s", name, value, newline);
}

bool identity_add_variables(struct admission *admission, struct buffer *to)
{
    const struct api_key *key = identity_of(admission);

    return add_header(to, "Variable-" NAME_VARIABLE, key->name, "\r\n") &&
           add_header(to, "Variable-" PLAN_VARIABLE, key->plan, "\r\n");
}

bool identity_add_headers(struct admission *admission, struct buffer *to, const char *newline)
{
    const struct conf *conf = admission->facts.conf;

    return (conf->key_name_header == NULL && conf->key_plan_header == NULL) ||
           (add_header(to, conf->key_name_header, identity_of(admission)->name, newline) &&
            add_header(to, conf->key_plan_header, identity_of(admission)->plan, newline));
}

/* RFC 6750 for a bearer token. Other places have no registered scheme, but a 401 must name one. */
bool identity_add_challenge(struct admission *admission, struct buffer *to)
{
    const struct sources *from = &admission->facts.conf->key_sources;
    const struct api_key *key = facts_key(&admission->facts);
    bool bearer = false;

    for (size_t i = 0; i < from->count; i++)
        bearer |= from->items[i].kind == SOURCE_BEARER;
    return buffer_printf(to, "WWW-Authenticate: %s realm=\"%s\"%s\r\n",
                         bearer ? "Bearer" : "ApiKey", admission->decision.rule,
                         key->sent && key->id == NULL ? ", error=\"invalid_token\"" : "");
}
