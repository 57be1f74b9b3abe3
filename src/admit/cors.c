#include "config.h"

#include "admit/cors.h"

#include <string.h>
#include <strings.h>

#define ECHO_MAX 1024

const char *cors_origin(const struct facts *facts)
{
    const struct strings *cors = &facts->conf->cors;
    const char *origin = cors->count > 0 ? vars_filled(facts->vars, "HTTP_ORIGIN") : NULL;
    const char *allowed = NULL;

    for (size_t i = 0; origin != NULL && i < cors->count; i++) {
        if (strcmp(cors->items[i], "*") == 0)
            allowed = cors->items[i];
        else if (strcasecmp(cors->items[i], origin) == 0)
            return cors->items[i];
    }
    return allowed;
}

const char *cors_asked_for(const struct facts *facts, const char *name)
{
    const char *value = vars_filled(facts->vars, name);
    return value != NULL && strlen(value) <= ECHO_MAX && text_made_of(value, TEXT_TOKEN ", ")
               ? value
               : NULL;
}

bool cors_is_preflight(const struct facts *facts)
{
    return cors_origin(facts) != NULL && vars_method_is(facts->vars, "OPTIONS") &&
           cors_asked_for(facts, "HTTP_ACCESS_CONTROL_REQUEST_METHOD") != NULL;
}
