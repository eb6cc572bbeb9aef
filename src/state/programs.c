#include "state/programs.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "state/lock.h"

const struct hutch__program *hutch__guest_for(const char *cpu)
{
    const struct hutch__program *const *guest = hutch__guests;
    while (*guest && strcmp((*guest)->cpu, cpu) != 0)
        guest++;
    return *guest;
}

static bool is_whole(const struct hutch__program *program, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (size_t)status.st_size == program->size;
}

int hutch__program_write_out(const struct hutch__program *program, const char *home,
                             struct hutch__path *directory, hutch_error **err)
{
    *directory = hutch__path("%s/programs/%s", home, program->hash);
    struct hutch__path path = hutch__path("%s/%s", directory->text, program->name);
    if (is_whole(program, path.text))
        return 0;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__lock_take(&lock, home, "_programs", NULL, err));
    if (is_whole(program, path.text))
        return 0;
    HUTCH_TRY(hutch__directory_make_all(hutch__path("%s/programs", home).text, err));
    HUTCH_TRY(hutch__directory_make(directory->text, 0755, err));
    return hutch__file_replace(path.text, program->bytes, program->size, 0755, err);
}
