/* log_json.h: turns a log message, "event=NAME field=value ...", into one JSON object. */
#ifndef STINTD_BASE_LOG_JSON_H
#define STINTD_BASE_LOG_JSON_H

#include "base/json.h"

/* Writes the fields as members of the object that is open. `cause` runs to the end of the message,
 * so no text inside it can become a member. Words that belong to no field are "message". */
void log_json_fields(struct json *json, const char *message);

#endif
