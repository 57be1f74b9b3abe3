/* json_html.h: shows what base/json.h has written as plain HTML, for a browser without scripts. */
#ifndef STINTD_PAGES_JSON_HTML_H
#define STINTD_PAGES_JSON_HTML_H

#include "base/buffer.h"

/* `json` is one object, with no white space. Each list or object in it gets a heading, and each
 * object a paragraph. All text is escaped. False if memory runs out. */
bool json_to_html(struct span json, struct buffer *to);

#endif
