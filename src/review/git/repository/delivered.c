#include "review/git/repository/delivered.h"

#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "review/git/repository/refs.h"

static struct hutch__path record_path(const struct hutch__repository *repository, const char *path,
                                      size_t length)
{
    return hutch__path("%s/branch-%.16s", repository->state_directory,
                       hutch__sha256(path, length).text);
}

void hutch__delivered_save(const struct hutch__repository *repository, const char *commit)
{
    struct hutch__path path = record_path(repository, repository->path, strlen(repository->path));
    hutch__file_replace(path.text, commit, strlen(commit), 0600, NULL);
}

bool hutch__delivered_load(const struct hutch__repository *repository, const char *path,
                           size_t length, char commit[65])
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    return hutch__file_read(record_path(repository, path, length).text, HUTCH_GIT_ID_DIGITS, &text,
                            NULL) == 0 &&
           hutch__git_parse_id(hutch__buf_text(&text), commit);
}
