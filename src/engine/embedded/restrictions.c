#include "engine/embedded/restrictions.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "wire/user_namespace.h"

static bool sysctl_is(const char *name, const char *value)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (hutch__file_read(hutch__path("/proc/sys/%s", name).text, 64, &text, NULL) < 0 || !text.data)
        return false;
    text.data[strcspn(text.data, "\n")] = '\0';
    return strcmp(text.data, value) == 0;
}

bool hutch__apparmor_restricts_user_namespaces(void)
{
    return sysctl_is("kernel/apparmor_restrict_unprivileged_userns", "1");
}

/* Appends the real path of `path`, which is what AppArmor compares, as a pattern. A byte that is
 * special to AppArmor or to the shell becomes "?", which matches any one byte. */
static void append_path_pattern(struct hutch__buf *out, const char *path)
{
    struct hutch__path real;
    if (hutch__path_absolute(path, &real, NULL) == 0)
        path = real.text;
    for (; *path; path++)
        hutch__buf_append(out, strchr(HUTCH_ALPHANUMERIC "/._-+,: ", *path) ? path : "?", 1);
}

/* The installed shim gets the profile of packaging/apparmor.in. A shim in a state directory gets a
 * profile and a file of that directory's own, so that it replaces neither the installed one nor
 * another user's. Its pattern also matches the shims of later versions. */
static void write_apparmor_remedy(struct hutch__buf *out, const struct hutch__call *call,
                                  const char *shim_path)
{
    const char *home = call->home.text;
    bool is_in_home = hutch__path_within(shim_path, home);
    char suffix[sizeof("-12345678")] = "";
    if (is_in_home)
        snprintf(suffix, sizeof(suffix), "-%.8s", hutch__sha256(home, strlen(home)).text);
    hutch__buf_printf(out,
                      "AppArmor restricts user namespaces on this system, so allow them for hutch "
                      "with `echo 'abi <abi/4.0>, profile hutch-shim%s \"",
                      suffix);
    append_path_pattern(out, is_in_home ? home : shim_path);
    hutch__buf_printf(out,
                      "%s\" flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/hutch%s && "
                      "sudo apparmor_parser -r /etc/apparmor.d/hutch%s`",
                      is_in_home ? "/programs/*/hutch-shim" : "", suffix, suffix);
}

/* The shim prints the English text of errno, whatever the locale. */
static bool was_refused_with(const char *message, const char *errno_text)
{
    return hutch__text_starts_with(message, HUTCH_USER_NAMESPACE_REFUSED) &&
           strstr(message, errno_text);
}

/* AppArmor either lets the namespace be made and takes its privileges away, or refuses it with
 * EACCES. The kernel's own limit gives ENOSPC, and Debian's switch and seccomp filters give EPERM.
 * This writes nothing if none of the known causes is present. */
static void write_remedy(struct hutch__buf *out, const struct hutch__call *call,
                         const char *shim_path, const char *message)
{
    bool is_at_limit = was_refused_with(message, "No space left on device");
    bool is_forbidden = was_refused_with(message, "Operation not permitted");
    bool is_like_apparmor = hutch__text_starts_with(message, HUTCH_USER_NAMESPACE_UNPRIVILEGED) ||
                            was_refused_with(message, "Permission denied");
    if (is_like_apparmor && hutch__apparmor_restricts_user_namespaces())
        write_apparmor_remedy(out, call, shim_path);
    else if (is_at_limit && sysctl_is("user/max_user_namespaces", "0"))
        hutch__buf_printf(out, "they are turned off, so run "
                               "`sudo sysctl user.max_user_namespaces=16384`");
    else if (is_at_limit)
        hutch__buf_printf(out, "the limit on their number or depth is reached; the sysctl "
                               "user.max_user_namespaces sets the number");
    else if (is_forbidden && sysctl_is("kernel/unprivileged_userns_clone", "0"))
        hutch__buf_printf(out, "they are turned off, so run "
                               "`sudo sysctl kernel.unprivileged_userns_clone=1`");
    else if (is_forbidden && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER)
        hutch__buf_printf(out, "hutch runs under a seccomp filter, which may forbid them; if this "
                               "is a container, make it privileged");
}

int hutch__restrictions_explain(const struct hutch__call *call, const char *shim_path,
                                const hutch_error *failure, hutch_error **err)
{
    const char *message = strstr(hutch_error_message(failure), HUTCH_USER_NAMESPACE_REFUSED);
    if (!message)
        message = strstr(hutch_error_message(failure), HUTCH_USER_NAMESPACE_UNPRIVILEGED);
    if (!message)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf remedy = { 0 };
    write_remedy(&remedy, call, shim_path, message);
    if (remedy.failed)
        return hutch__fail_memory(err);
    return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE, "%s; %s", message,
                       remedy.length ? remedy.data : "the embedded engine needs one");
}
