#include "review/git/repository/sides.h"

#include "base/path.h"
#include "review/git/repository/files.h"

void hutch__git_locate_on_host(const struct hutch__repository *repository, const char *path,
                               struct hutch__git_location *out)
{
    /* Where the sandbox has a directory, the host may have a link to some other repository. */
    HUTCH_AUTO_CLOSE int directory = hutch__git_open_directory(repository->project, path);
    if (directory >= 0)
        hutch__git_locate(hutch__path("%s/%s", repository->project_path, path).text, out);
}

int hutch__git_open_in_clone(const struct hutch__repository *repository, int *out,
                             hutch_error **err)
{
    HUTCH_AUTO_CLOSE int directory = hutch__git_open_directory(repository->clone, repository->path);
    if (directory >= 0)
        *out = hutch__open_directory(directory, ".git");
    if (*out >= 0 || errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return 0;
    return hutch__git_fail_file("open", ".git", err);
}
