#include "state/programs.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "state/lock.h"

enum { HASH_DIGITS = 16 }; /* as in cmake/embed.cmake */

const struct hutch__program *hutch__guest_for(const char *cpu)
{
    const struct hutch__program *const *guest = hutch__guests;
    while (*guest && strcmp((*guest)->cpu, cpu) != 0)
        guest++;
    return *guest;
}

static bool is_installed(const struct hutch__program *program, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (size_t)status.st_size == program->size;
}

static int install(const struct hutch__program *program, const char *home, const char *directory,
                   const char *path, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__lock_take(&lock, home, "_programs", NULL, err));
    /* Another process may have installed it while this one waited for the lock. */
    if (is_installed(program, path))
        return 0;
    HUTCH_TRY(hutch__directory_make_all(hutch__path("%s/programs", home).text, err));
    HUTCH_TRY(hutch__directory_make(directory, 0755, err));
    return hutch__file_replace(path, program->bytes, program->size, 0755, err);
}

int hutch__program_write_out(const struct hutch__program *program, const char *home,
                             struct hutch__path *directory, hutch_error **err)
{
    *directory = hutch__path("%s/programs/%s", home, program->hash);
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/%s", directory->text, program->name);
    if (!path)
        return hutch__fail_memory(err);
    return is_installed(program, path) ? 0 : install(program, home, directory->text, path, err);
}

bool hutch__is_program_hash(const char *text)
{
    return hutch__text_consists_of(text, HUTCH_HEX_DIGITS, HASH_DIGITS, HASH_DIGITS);
}

int hutch__program_restore(const struct hutch__program *program, const char *home, const char *hash,
                           hutch_error **err)
{
    struct hutch__path directory = hutch__path("%s/programs/%s", home, hash);
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/%s", directory.text, program->name);
    if (!path)
        return hutch__fail_memory(err);
    return access(path, F_OK) == 0 ? 0 : install(program, home, directory.text, path, err);
}
