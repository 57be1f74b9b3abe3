/* probe.h: how `stintctl check URL` learns whether a page goes through stintd.
 *
 * It asks the web server for the page with this header. The gateway answers such a request itself,
 * if it comes from its own host, with a header of the same name that says how it arrived. The
 * status is an error, so that an authorizer's answer reaches the client too. */
#ifndef STINTD_PROTO_PROBE_H
#define STINTD_PROTO_PROBE_H

#define PROBE_HEADER "X-Stintd-Check"
#define PROBE_VARIABLE "HTTP_X_STINTD_CHECK"
#define PROBE_STATUS "418 Checked"

#define PROBE_FORWARDING "forwarding"
#define PROBE_NO_HANDLER "no-handler"
#define PROBE_AUTHORIZER "authorizer"
#define PROBE_MODULE "module"

#endif
