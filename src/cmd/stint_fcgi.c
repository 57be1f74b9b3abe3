/* stint.fcgi: the gateway with no daemon. The web server starts it, as FastCGI or as plain CGI.
 * There it ignores its arguments, because a query string can become them. */
#include "config.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/log.h"
#include "front/oneshot.h"
#include "front/owner_conf.h"
#include "handler/launch.h"

int main(int argc, char **argv)
{
    descriptors_fill_standard();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    launch_unblock_signals();
    log_init("stint.fcgi");

    const bool fastcgi = libfcgi_wanted();
    const bool by_hand = !fastcgi && getenv("REQUEST_METHOD") == NULL;
    if (by_hand && argc == 2 && (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0))
        return puts("stint.fcgi " PACKAGE_VERSION) < 0;
    if (by_hand) {
        fputs("stint.fcgi is started by a web server, as a FastCGI or CGI program.\n"
              "It reads the file named by STINTD_CONFIG, or its owner's " OWNER_CONF_NAME "\n"
              "in a folder above it, or " CONF_DEFAULT_PATH ".\n",
              stderr);
        return 2;
    }
    struct oneshot *oneshot = oneshot_new(argc > 0 ? argv[0] : "");
    if (oneshot == NULL)
        return EXIT_FAILURE;
    const int status = fastcgi ? libfcgi_serve(oneshot) : plain_cgi_serve(oneshot);
    oneshot_free(oneshot);
    log_close();
    return status;
}
