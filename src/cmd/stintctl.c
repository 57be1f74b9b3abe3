/* stintctl: the administrator's tool. */
#include "config.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/log.h"
#include "ctl/commands.h"

#define LIST_COMMAND(name) &name##_command,
static const struct command *const commands[] = {EACH_COMMAND(LIST_COMMAND) NULL};

static void print_help(const struct command *command)
{
    if (command != NULL) {
        printf("usage: stintctl [-c FILE] [--json] %s %s\n\n%s: %s.\n%s", command->name,
               command->arguments, command->name, command->summary, command->help);
        return;
    }
    puts("usage: stintctl [-c FILE] [--json] COMMAND ...\n");
    for (size_t i = 0; commands[i] != NULL; i++)
        printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
    puts("\n  -c FILE    read this configuration, not " CONF_DEFAULT_PATH "\n"
         "  --json     print one JSON object\n"
         "  --help     after a command, describe it\n"
         "  --version  print the version\n\n"
         "Exit codes: 0 fine, 1 a finding or a failure, 2 wrong usage.");
}

static void choose_command(struct ctl *ctl)
{
    struct nearest nearest = {.typed = ctl->args[0]};

    for (size_t i = 0; commands[i] != NULL; i++) {
        nearest_offer(&nearest, commands[i]->name);
        if (strcmp(commands[i]->name, nearest.typed) == 0)
            ctl->command = commands[i];
    }
    if (strcmp(nearest.typed, "unblock") == 0)
        nearest.best = unban_command.name;
    if (ctl->command == NULL && nearest.best != NULL)
        ctl_misuse(ctl, "unknown command \"%s\"; did you mean \"%s\"?", nearest.typed,
                   nearest.best);
    else if (ctl->command == NULL)
        ctl_misuse(ctl, "unknown command \"%s\"", nearest.typed);
    ctl->args++;
    ctl->count--;
}

static enum ctl_status run(struct ctl *ctl)
{
    bool help = ctl_take_flag(ctl, "--help") || ctl_take_flag(ctl, "-h");

    ctl->json = ctl_take_flag(ctl, "--json");
    for (const char *path; (path = ctl_take_option(ctl, "-c")) != NULL;)
        ctl->path = path;
    if (ctl_take_flag(ctl, "--version") || ctl_take_flag(ctl, "-V")) {
        json_text(&ctl->out, "version", PACKAGE_VERSION);
        ctl_say(ctl, "stintctl %s", PACKAGE_VERSION);
        return CTL_FINE;
    }
    if (ctl->count > 0 && strcmp(ctl->args[0], "help") == 0)
        help = ctl_take_flag(ctl, "help");
    if (ctl->count > 0)
        choose_command(ctl);
    if (ctl->misused)
        return CTL_USAGE;
    if (!help)
        return ctl->command != NULL ? ctl->command->run(ctl) : ctl_misuse(ctl, "no command given");
    ctl->json = false;
    print_help(ctl->command);
    return CTL_FINE;
}

int main(int argc, char **argv)
{
    struct buffer output = {0};
    struct ctl ctl = {
        .path = CONF_DEFAULT_PATH, .args = argv + 1, .count = (size_t)max64(argc - 1, 0)};

    descriptors_fill_standard();
    signal(SIGPIPE, SIG_IGN);
    log_init("stintctl");
    ctl.out.to = &output;
    json_open(&ctl.out, NULL, '{');
    enum ctl_status status = run(&ctl);
    json_close(&ctl.out, '}');
    if (ctl.json) {
        ctl_must(ctl.out.failed ? NULL : &output);
        fwrite(buffer_bytes(&output).text, 1, buffer_length(ctl.out.to), stdout);
        putchar('\n');
    }
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        ctl_warn("cannot write the output: %s", strerror(errno));
        status = CTL_FINDING;
    }
    buffer_clear(ctl.out.to);
    conf_release(ctl.conf);
    arena_free(&ctl.arena);
    return (int)status;
}
