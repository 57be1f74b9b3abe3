/* commands.h: what stintctl can ask of the daemon. A command is one line. Its answer is any number
 * of lines that start with "= ", and then "ok RESULT" or "no WHY". Each but reload takes a moment.
 *
 *   command                      lines                            result
 *   status                                                      PID UID FILES-HAVE-CHANGED
 *   listener                                                    (with a copy of the socket)
 *   stats                      one JSON object
 *   shield                     one JSON object
 *   visit SHIELD NAME=VALUE... its class                        OVERLOADED FLOODED RANK COST-MS
 *   reload                     error|warning|restart TEXT       1 if the new rules run, else 0
 *   keys CURSOR                KEY                              the next cursor; 0 at the end
 *   peek COST QUOTA EXTRA KEY                                   NOW WAIT REMAINING RESET GRANTED
 *   forget KEY                                                  1 if it was there, else 0
 *   overrides                  END MEMBER
 *   override MS MEMBER                                          its end; an MS of 0 lifts it
 *
 * The last five are for a daemon that counts in its memory. */
#ifndef STINTD_FRONT_COMMANDS_H
#define STINTD_FRONT_COMMANDS_H

#include "front/reload.h"

#define COMMAND_LONGEST ((size_t)4096)

/* What the commands work on. All of it is borrowed. */
struct command_context {
    struct gateway *gateway;
    struct reloader *reloader;
    int listener_fd; /* the web server's socket */
};

/* False if memory ran out, so that the answer may lack a part. A reload is not answered here, but
 * sets `*reload` to what reloader_ask gave. */
bool commands_dispatch(const struct command_context *daemon, const char *line,
                       struct buffer *answer, uint64_t *reload);
/* Answers with the outcome of the last reload. False likewise. */
bool commands_answer_reload(const struct command_context *daemon, struct buffer *answer);

#endif
