#include "engine/embedded/store/host_settings.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/pattern.h"

enum { FILE_MAX_BYTES = 4 << 20 };

/* Debian has /etc/java-17-openjdk, and Fedora has /etc/java/java-17-openjdk. net.properties and
 * the files in "management" are left out, because they can hold passwords. */
static const char *const java_files[] = {
    "java.security",
    "*.policy",
    "*_policy.jar",
    "nss.cfg",
    "nss.fips.cfg",
    "cacerts",
    "*.certs",
    "public_suffix_list.dat",
    "jvm*.cfg",
    "*.jfc",
    "accessibility.properties",
    "calendars.properties",
    "content-types.properties",
    "cursors.properties",
    "flavormap.properties",
    "jaxp.properties",
    "logging.properties",
    "psfont*.properties*",
    "sound.properties",
    "swing.properties",
    "java.conf",
    "maven.conf",
    NULL,
};

/* `entry` is a pattern for a name in /etc. If that is a directory, `files` has the patterns for the
 * names of the files that are copied from it, at any depth. */
static const struct setting {
    const char *entry;
    const char *const *files;
} settings[] = {
    { "java*", java_files },
    { "maven*", (const char *const[]){ "m2.conf", "simplelogger.properties", NULL } },
    { "m2*.conf", NULL },
    { "groovy", (const char *const[]){ "groovy-starter.conf", NULL } },
    /* Renviron.site and Rprofile.site are where R's users put their tokens. */
    { "R", (const char *const[]){ "ldpaths", "Makeconf", "Renviron", "Renviron.ucf", NULL } },
    { "dotnet", (const char *const[]){ "install_location*", NULL } },
    { "fpc*.cfg", NULL },
    { "gnucobol", (const char *const[]){ "default.conf", NULL } },
    { "ocamlfind.conf", NULL },
    { "groff", (const char *const[]){ "man.local", "mdoc.local", NULL } },
    /* Debian's launcher fails if this directory is empty. `apikeys` is left out. */
    { "chromium.d", (const char *const[]){ "default-flags", "dev-shm", NULL } },
    { "ld-musl-*.path", NULL },
    { "locale.alias", NULL },
    { "manpath.config", NULL },
    { "man_db.conf", NULL },
};

static bool matches_any(const char *const *patterns, const char *name)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

/* The sandbox's other users must be able to enter these, unlike those that
 * hutch__directory_make_all() makes. */
static int make_parents(char *path, size_t layer_length, hutch_error **err)
{
    for (char *slash = strchr(path + layer_length + 1, '/'); slash;
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int r = hutch__directory_make(path, 0755, err);
        *slash = '/';
        HUTCH_TRY(r);
    }
    return 0;
}

/* A copy gets the time of its original once it is complete. So a restart writes nothing unless the
 * host's file has changed, and works on a full disk. */
static bool is_current(const char *copy, const struct stat *original)
{
    struct stat status;
    return stat(copy, &status) == 0 && status.st_size == original->st_size &&
           status.st_mtim.tv_sec == original->st_mtim.tv_sec;
}

/* Root could read any file, so this asks whether the host lets all of its users read this one. */
static bool is_public_file(const char *path, struct stat *status)
{
    struct hutch__path real;
    if (!realpath(path, real.text) || stat(real.text, status) < 0 || !S_ISREG(status->st_mode) ||
        !(status->st_mode & S_IROTH) || status->st_size > FILE_MAX_BYTES || access(path, R_OK) < 0)
        return false;
    for (char *slash = strrchr(real.text, '/'); slash > real.text;
         slash = strrchr(real.text, '/')) {
        *slash = '\0';
        struct stat parent;
        if (stat(real.text, &parent) < 0 || !(parent.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

/* A few of the files set variables, and an administrator may have added a login to them. */
static int holds_credential(const char *path, const char *content, bool *out, hutch_error **err)
{
    static const char *const editable[] = { "Renviron*", "java.conf", "maven.conf", NULL };
    static struct hutch__pattern credential = {
        .source = ".*(://[^/@[:space:]]+:[^/@[:space:]]+@|"
                  "([Pp]assword|PASSWORD|TOKEN|SECRET|_KEY|_PAT)=[^[:space:]]).*"
    };
    *out = false;
    if (!matches_any(editable, strrchr(path, '/') + 1))
        return 0;
    return hutch__pattern_match(&credential, content, out, err);
}

static int copy_file(const char *layer, const char *path, hutch_error **err)
{
    struct stat status;
    struct hutch__path copy = hutch__path("%s%s", layer, path);
    if (!is_public_file(path, &status) || is_current(copy.text, &status))
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    HUTCH_TRY(hutch__file_read(path, FILE_MAX_BYTES, &content, err));
    bool is_secret;
    HUTCH_TRY(holds_credential(path, hutch__buf_text(&content), &is_secret, err));
    if (is_secret) {
        unlink(copy.text);
        return 0;
    }
    HUTCH_TRY(make_parents(copy.text, strlen(layer), err));
    HUTCH_TRY(hutch__file_write(copy.text, hutch__buf_text(&content), content.length, 0644, err));
    const struct timespec times[] = { status.st_atim, status.st_mtim };
    if (utimensat(AT_FDCWD, copy.text, times, 0) < 0)
        return hutch__fail_errno(err, "cannot set the time of '%s'", copy.text);
    return 0;
}

/* A directory that the host keeps from other users is left out too. */
static int copy_directory(const char *layer, char *directory, const char *const *files,
                          hutch_error **err)
{
    FTS *walk =
        fts_open((char *[]){ directory, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return hutch__fail_errno(err, "cannot read '%s'", directory);
    int r = 0;
    for (FTSENT *entry = fts_read(walk); entry && r == 0; entry = fts_read(walk)) {
        if (entry->fts_info == FTS_D && !(entry->fts_statp->st_mode & S_IXOTH))
            fts_set(walk, entry, FTS_SKIP);
        else if (matches_any(files, entry->fts_name))
            r = copy_file(layer, entry->fts_path, err);
    }
    fts_close(walk);
    return r;
}

static const struct setting *find_setting(const char *name)
{
    for (size_t i = 0; i < HUTCH_COUNT(settings); i++)
        if (fnmatch(settings[i].entry, name, 0) == 0)
            return &settings[i];
    return NULL;
}

static int copy_entry(const char *layer, const char *name, hutch_error **err)
{
    const struct setting *setting = find_setting(name);
    if (!setting)
        return 0;
    struct hutch__path path = hutch__path("/etc/%s", name);
    if (setting->files)
        return copy_directory(layer, path.text, setting->files, err);
    return copy_file(layer, path.text, err);
}

/* Deletes the copies of an earlier start whose originals have gone or have been made private. */
static int withdraw_copies(const char *layer, hutch_error **err)
{
    struct hutch__path etc = hutch__path("%s/etc", layer);
    FTS *walk = fts_open((char *[]){ etc.text, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return hutch__fail_errno(err, "cannot read '%s'", etc.text);
    for (FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk)) {
        struct stat status;
        if (entry->fts_level == 1 && !find_setting(entry->fts_name))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F &&
                 !is_public_file(entry->fts_path + strlen(layer), &status))
            unlink(entry->fts_path);
    }
    fts_close(walk);
    return 0;
}

int hutch__host_settings_copy(const char *layer, hutch_error **err)
{
    HUTCH_TRY(withdraw_copies(layer, err));
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, "/etc", err));
    for (int i = 0; i < listing.count; i++)
        HUTCH_TRY(copy_entry(layer, listing.entries[i]->d_name, err));
    return 0;
}
