#include "workspace/commands/shell.h"

#include <string.h>

#include "base/text.h"
#include "workspace/commands/exports.h"
#include "workspace/commands/shell_script.h"

enum { EXPORTS_BYTES_MAX = 256 << 10, REMARK_BYTES_MAX = 300 };

struct hutch__shell {
    pthread_mutex_t mutex;
    char *directory; /* NULL for the sandbox's working directory */
    json_t *exports; /* see exports.h; NULL if there are none */
    char *bash;      /* the path of the last command's bash, which saves looking for it; or NULL */
};

struct hutch__shell *hutch__shell_new(void)
{
    struct hutch__shell *shell = calloc(1, sizeof(*shell));
    if (shell)
        pthread_mutex_init(&shell->mutex, NULL);
    return shell;
}

void hutch__shell_free(struct hutch__shell *shell)
{
    if (!shell)
        return;
    pthread_mutex_destroy(&shell->mutex);
    free(shell->directory);
    json_decref(shell->exports);
    free(shell->bash);
    free(shell);
}

/* Replaces *target with a copy of `text`, which may be NULL. Returns false if memory runs out. */
static bool replace_text(char **target, const char *text)
{
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy)
        return false;
    free(*target);
    *target = copy;
    return true;
}

int hutch__shell_snapshot(struct hutch__shell *shell, struct hutch__shell_snapshot *out,
                          hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf exports = { 0 };
    pthread_mutex_lock(&shell->mutex);
    hutch__exports_write(shell->exports, &exports);
    bool copied =
        replace_text(&out->directory, shell->directory) && replace_text(&out->bash, shell->bash);
    pthread_mutex_unlock(&shell->mutex);
    out->exports = hutch__buf_take(&exports);
    return copied && out->exports ? 0 : hutch__fail_memory(err);
}

void hutch__shell_snapshot_clear(struct hutch__shell_snapshot *snapshot)
{
    free(snapshot->directory);
    free(snapshot->exports);
    free(snapshot->bash);
}

void hutch__shell_forget_directory(struct hutch__shell *shell)
{
    pthread_mutex_lock(&shell->mutex);
    replace_text(&shell->directory, NULL);
    pthread_mutex_unlock(&shell->mutex);
}

char *hutch__tool_shell_directory(const struct hutch__tool_call *call)
{
    struct hutch__shell *shell = call->workspace->shell;
    char *directory = NULL;
    pthread_mutex_lock(&shell->mutex);
    replace_text(&directory, shell->directory);
    pthread_mutex_unlock(&shell->mutex);
    return directory;
}

static int update_exports(struct hutch__tool_call *call, json_t *changes, hutch_error **err)
{
    struct hutch__shell *shell = call->workspace->shell;
    if (changes && !json_object_size(changes))
        return 0;
    json_auto_t *merged = shell->exports ? hutch__json_copy(shell->exports) : json_object();
    if (json_object_update(merged, changes) < 0)
        return hutch__fail_memory(err);
    HUTCH_AUTO_BUF struct hutch__buf statements = { 0 };
    hutch__exports_write(merged, &statements);
    if (statements.failed)
        return hutch__fail_memory(err);
    if (statements.length > EXPORTS_BYTES_MAX) {
        hutch__tool_print(call, "[This command's variables do not carry over, because all changed "
                                "variables together would be over 256 KiB]");
        return 0;
    }
    json_decref(shell->exports);
    shell->exports = HUTCH_TAKE(merged);
    return 0;
}

static int print_directory(struct hutch__tool_call *call, const char *words, hutch_error **err)
{
    const char *directory = call->workspace->shell->directory;
    HUTCH_AUTO_FREE char *printable =
        hutch__text_printable(directory ? directory : hutch_sandbox_working_dir(call->sandbox));
    if (!printable)
        return hutch__fail_memory(err);
    hutch__tool_print(call, "[%s %.500s]", words, printable);
    return 0;
}

static int update_directory(struct hutch__tool_call *call, const struct hutch__shell_report *report,
                            bool has_used_cd, const hutch_result *result, hutch_error **err)
{
    struct hutch__shell *shell = call->workspace->shell;
    const char *last = report->last_directory;
    bool was_in_shell_directory =
        shell->directory && strcmp(shell->directory, report->first_directory) == 0;
    if (*last != '/' && was_in_shell_directory) {
        replace_text(&shell->directory, NULL);
        return print_directory(call, "The directory is gone, so the next command starts in", err);
    }
    const char *working_dir = hutch_sandbox_working_dir(call->sandbox);
    const char *current = shell->directory ? shell->directory : working_dir;
    if (has_used_cd && *last == '/' && strcmp(last, current) != 0) {
        bool is_working_dir = strcmp(last, working_dir) == 0;
        if (!replace_text(&shell->directory, is_working_dir ? NULL : last))
            return hutch__fail_memory(err);
        HUTCH_TRY(print_directory(call, "The next command starts in", err));
        if (shell->directory)
            hutch__tool_print(call, "[A relative path or cwd of a tool still starts in %.500s]",
                              working_dir);
        return 0;
    }
    /* A model that has forgotten an earlier `cd` would otherwise misread the failure. */
    if (was_in_shell_directory && !hutch_result_success(result))
        return print_directory(call, "This ran in", err);
    return 0;
}

/* A build may have the same remark for each of its steps, so only the first line is shown. */
static int print_remarks(struct hutch__tool_call *call, const char *remarks, hutch_error **err)
{
    if (!remarks || !*remarks)
        return 0;
    HUTCH_AUTO_FREE char *line =
        strndup(remarks, HUTCH_MIN(strcspn(remarks, "\n"), REMARK_BYTES_MAX));
    HUTCH_AUTO_FREE char *printable = line ? hutch__text_printable(line) : NULL;
    if (!printable)
        return hutch__fail_memory(err);
    hutch__tool_print(call, "[%s]", printable);
    return 0;
}

static int update_with_lock(struct hutch__tool_call *call, const struct hutch__buf *text,
                            const hutch_result *result, hutch_error **err)
{
    struct hutch__shell_report report;
    hutch__shell_report_parse(text, &report);
    HUTCH_TRY(print_remarks(call, report.remarks, err));
    bool has_bash = report.bash && *report.bash == '/';
    if (!replace_text(&call->workspace->shell->bash, has_bash ? report.bash : NULL))
        return hutch__fail_memory(err);
    if (hutch_result_killed(result) || hutch_result_signal(result) || !report.first_directory)
        return 0;
    if (!report.last_exports) {
        hutch__tool_print(call, "[No cd or export of this command carries over, because %s]",
                          text->length >= HUTCH_SHELL_REPORT_MAX
                              ? "its environment is too large"
                              : "it used exec, or exited with an EXIT trap of its own");
        return 0;
    }
    json_auto_t *changes = hutch__exports_compare(report.first_exports, report.last_exports);
    HUTCH_TRY(update_exports(call, changes, err));
    /* A `cd` sets OLDPWD, even one to the directory in which the command began. */
    bool has_used_cd = json_object_get(changes, "OLDPWD") ||
                       strcmp(report.last_directory, report.first_directory) != 0;
    return update_directory(call, &report, has_used_cd, result, err);
}

int hutch__shell_update(struct hutch__tool_call *call, const struct hutch__buf *report,
                        const hutch_result *result, hutch_error **err)
{
    pthread_mutex_lock(&call->workspace->shell->mutex);
    int r = update_with_lock(call, report, result, err);
    pthread_mutex_unlock(&call->workspace->shell->mutex);
    return r;
}
