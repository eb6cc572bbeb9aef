#include "state/home.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

/* This limit leaves room for the longest path below the directory. */
enum { HOME_MAX = PATH_MAX - 512 };

static const char *nonempty_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

int hutch__home_locate(struct hutch__path *out, hutch_error **err)
{
    const char *state = nonempty_variable("XDG_STATE_HOME");
    if (nonempty_variable("HUTCH_HOME"))
        return hutch__path_absolute(nonempty_variable("HUTCH_HOME"), out, err);
    if (state && *state == '/')
        *out = hutch__path("%s/hutch", state);
    else if (nonempty_variable("HOME"))
        *out = hutch__path("%s/.local/state/hutch", nonempty_variable("HOME"));
    else
        return hutch__fail(err, HUTCH_ESTATE, "HOME is not set; set it, or set HUTCH_HOME");
    return 0;
}

static int check_format(const char *home, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__file_read(hutch__path("%s/format", home).text, 4096, &text, err));
    long format = strtol(text.data, NULL, 10);
    if (format > HUTCH_STATE_FORMAT)
        return hutch__fail(err, HUTCH_ESTATE,
                           "'%s' has state format %ld, and this hutch reads up to %d; upgrade "
                           "hutch, or set HUTCH_HOME to another directory",
                           home, format, HUTCH_STATE_FORMAT);
    if (format < 1)
        return hutch__fail(
            err, HUTCH_ESTATE,
            "'%s/format' does not hold a version number; set HUTCH_HOME to another directory",
            home);
    return 0;
}

static int initialize(const char *home, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int lock = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return hutch__fail_errno(err, "cannot use '%s' as HUTCH_HOME", home);
    struct hutch__path format = hutch__path("%s/format", home);
    if (access(format.text, F_OK) == 0)
        return check_format(home, err);

    /* A directory that already holds other things keeps its mode. hutch's own directories below it
     * are private anyway. */
    HUTCH_AUTO_LISTING struct hutch__listing present = { 0 };
    HUTCH_TRY(hutch__listing_read(&present, home, err));
    if (!present.count && fchmod(lock, 0700) < 0)
        return hutch__fail_errno(err, "cannot make '%s' private", home);
    const char *text = "1\n";
    HUTCH_TRY(hutch__file_replace(format.text, text, strlen(text), 0600, err));
    /* Sync the file, because if a power cut left it empty, check_format() would refuse this
     * directory from then on. */
    HUTCH_AUTO_CLOSE int written = open(format.text, O_RDONLY | O_CLOEXEC);
    if (written < 0 || fsync(written) < 0)
        return hutch__fail_errno(err, "cannot write '%s'", format.text);
    return 0;
}

int hutch__home_open(const char *location, struct hutch__path *out, hutch_error **err)
{
    struct stat status = { 0 };
    int r = hutch__directory_make_all(location, err);
    if (r == 0 && (!realpath(location, out->text) || stat(out->text, &status) < 0))
        r = hutch__fail_errno(err, "cannot reach '%s'", location);
    if (r < 0)
        return hutch__wrap(err, HUTCH_ESTATE, "set HUTCH_HOME to a directory that you can write");
    if (strlen(out->text) > HOME_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "HUTCH_HOME is over %d bytes long; shorten it",
                           HOME_MAX);
    /* A sandbox's record can name host programs that hutch will run, so another user's state must
     * not be trusted. */
    if (status.st_uid != geteuid())
        return hutch__fail(
            err, HUTCH_ESTATE,
            "'%s' belongs to another user; set HUTCH_HOME to a directory of your own", out->text);
    r = check_format(out->text, err);
    if (r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    return initialize(out->text, err);
}

/* Locks are ranges of this file, so it cannot be replaced. Writing one digit over another is
 * atomic. */
int hutch__home_raise_format(const char *home, hutch_error **err)
{
    _Static_assert(HUTCH_STATE_FORMAT < 10, "the format must be one digit");
    const char wanted = '0' + HUTCH_STATE_FORMAT;
    struct hutch__path path = hutch__path("%s/format", home);
    HUTCH_AUTO_CLOSE int fd = open(path.text, O_RDWR | O_CLOEXEC);
    char present;
    if (fd < 0 || pread(fd, &present, 1, 0) != 1)
        return hutch__fail_errno(err, "cannot read '%s'", path.text);
    if (present >= wanted)
        return 0;
    if (pwrite(fd, &wanted, 1, 0) != 1 || fsync(fd) < 0)
        return hutch__fail_errno(err, "cannot write '%s'", path.text);
    return 0;
}

int hutch_volumes_directory(char **out, hutch_error **err)
{
    struct hutch__path location;
    struct hutch__path home;
    HUTCH_TRY(hutch__home_locate(&location, err));
    HUTCH_TRY(hutch__home_open(location.text, &home, err));
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/" HUTCH_VOLUMES_NAME, home.text);
    if (!path)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__directory_make(path, 0700, err));
    *out = HUTCH_TAKE(path);
    return 0;
}
