#include "config.h"

#include "front/owner_conf.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static const char *resolved(struct arena *arena, const char *path)
{
    char *real = path != NULL ? realpath(path, NULL) : NULL;
    const char *copy = real != NULL ? arena_strdup(arena, real) : NULL;

    free(real);
    return copy;
}

static bool is_ours(const char *path)
{
    struct stat status;

    return path != NULL && stat(path, &status) == 0 && status.st_uid == geteuid();
}

static const char *folder_of(struct arena *arena, const char *path)
{
    return arena_copy(arena, path, (size_t)(strrchr(path, '/') - path));
}

static bool lies_in(const char *path, const char *folder)
{
    return folder != NULL && text_starts(path, folder) &&
           (path[strlen(folder)] == '/' || text_equal(folder, "/"));
}

static bool others_can_write(const char *path)
{
    struct stat status;

    return path == NULL || stat(path, &status) != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

/* The file names programs to run, and may hold secrets; the state and the log lie beside it. */
static const char *problem_with(const char *path, const char *program, struct vars *vars)
{
    struct arena *arena = &vars->arena;
    const char *folder = folder_of(arena, path);
    const char *file = resolved(arena, path);
    const char *const served[] = {resolved(arena, vars_filled(vars, "DOCUMENT_ROOT")),
                                  resolved(arena, vars_filled(vars, "CONTEXT_DOCUMENT_ROOT")),
                                  folder_of(arena, program)};

    if (file == NULL || !is_ours(folder) || others_can_write(folder) || others_can_write(file))
        return "other users could change it; own its folder, and give that mode 700 and the file "
               "600";
    for (size_t i = 0; i < COUNT_OF(served); i++)
        if (lies_in(path, served[i]) || lies_in(file, served[i]))
            return "the web serves that folder; move it beside the site's folder";
    return NULL;
}

const char *owner_conf_find(const char *program, struct vars *vars, const char **problem)
{
    *problem = NULL;
    if (geteuid() == 0 || !is_ours(program) || (program = resolved(&vars->arena, program)) == NULL)
        return NULL;
    for (const char *slash = program; slash != NULL; slash = strchr(slash + 1, '/')) {
        const char *path =
            arena_printf(&vars->arena, "%.*s/" OWNER_CONF_NAME, (int)(slash - program), program);
        if (is_ours(path)) {
            *problem = problem_with(path, program, vars);
            return path;
        }
    }
    return NULL;
}
