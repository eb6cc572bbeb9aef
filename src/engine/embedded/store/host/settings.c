#include "engine/embedded/store/host/settings.h"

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

/* `entry` is a pattern for a name in /etc, and begins with a letter. If that is a directory,
 * `files` has the patterns for the names of the files that are copied from it, at any depth. */
static const struct setting {
    const char *entry;
    const char *const *files;
} known_settings[] = {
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

static void add_if_public(struct hutch__host_settings *settings, const char *path)
{
    struct stat status;
    if (!is_public_file(path, &status))
        return;
    hutch__words_add(&settings->paths, "%s", path);
    const long long stamp[] = { (long long)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                                status.st_ctim.tv_nsec };
    hutch__buf_append(&settings->stamps, stamp, sizeof(stamp));
}

/* A directory that the host keeps from other users is left out too. */
static int add_directory(struct hutch__host_settings *settings, char *directory,
                         const char *const *files, hutch_error **err)
{
    FTS *walk =
        fts_open((char *[]){ directory, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return hutch__fail_errno(err, "cannot read '%s'", directory);
    for (FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk)) {
        if (entry->fts_info == FTS_D && !(entry->fts_statp->st_mode & S_IXOTH))
            fts_set(walk, entry, FTS_SKIP);
        else if (matches_any(files, entry->fts_name))
            add_if_public(settings, entry->fts_path);
    }
    fts_close(walk);
    return 0;
}

static const struct setting *find_setting(const char *name)
{
    for (size_t i = 0; i < HUTCH_COUNT(known_settings); i++)
        if (*name == *known_settings[i].entry && fnmatch(known_settings[i].entry, name, 0) == 0)
            return &known_settings[i];
    return NULL;
}

int hutch__host_settings_find(struct hutch__host_settings *out, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, "/etc", err));
    for (int i = 0; i < listing.count; i++) {
        const struct setting *setting = find_setting(listing.entries[i]->d_name);
        if (!setting)
            continue;
        struct hutch__path path = hutch__path("/etc/%s", listing.entries[i]->d_name);
        if (setting->files)
            HUTCH_TRY(add_directory(out, path.text, setting->files, err));
        else
            add_if_public(out, path.text);
    }
    return out->paths.bytes.failed || out->stamps.failed ? hutch__fail_memory(err) : 0;
}

void hutch__host_settings_clear(struct hutch__host_settings *settings)
{
    hutch__words_clear(&settings->paths);
    hutch__buf_clear(&settings->stamps);
}

int hutch__host_settings_read(const char *path, struct hutch__buf *out, bool *is_secret,
                              hutch_error **err)
{
    HUTCH_TRY(hutch__file_read(path, FILE_MAX_BYTES, out, err));
    return holds_credential(path, hutch__buf_text(out), is_secret, err);
}
