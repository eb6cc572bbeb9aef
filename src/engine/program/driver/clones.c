#include "engine/program/driver/clones.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "config/capabilities.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/fence.h"
#include "engine/program/driver/inspect.h"
#include "state/programs.h"
#include "wire/owner_verbs.h"

#define CLONE_USER_MEMBER "cloneUser"
/* This file in a volume's directory says that the manifest has that member. Most calls thus need
 * not ask the engine for the manifest. */
#define HAS_USER_FILE "has-own-user"
#define TREE_MOUNT "/.hutch-tree"

/* A pass over a large tree may take this many times the call's timeout. */
enum { TREE_TIMEOUT_FACTOR = 20 };

static bool shows_true_owners(const struct hutch__call *call)
{
#ifdef __APPLE__
    (void)call;
    return false;
#else
    return !call->engine->dialect->hides_owners;
#endif
}

int hutch__driver_refuse_unseen_clone(const struct hutch__call *call, hutch_error **err)
{
    return hutch__engine_refuse(call, err, "reviewVolumes",
                                "it cannot mount the project's copy from HUTCH_HOME, as happens "
                                "when it runs on another machine; use a local engine, or share "
                                "HUTCH_HOME with this one");
}

/* Runs `guest take`, or `guest give` if there is a `user`. It cannot be cancelled, since it also
 * runs after a cancelled call, and since the engine would carry on anyway. */
static int change_owners(const struct hutch__call *call, const char *image, const char *path,
                         const char *user, hutch_error **err)
{
    struct hutch__path guest;
    HUTCH_TRY(hutch__program_write_out(hutch__guests[0], call->home.text, &guest, err));
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(
        call,
        "run --rm --pull=never --log-driver=none --no-healthcheck --workdir=/ --user=0:0 "
        "--network=none --cap-drop=ALL --cap-add=CHOWN --cap-add=DAC_OVERRIDE "
        "--security-opt=label=disable --entrypoint=" HUTCH_MOUNTED_GUEST,
        &words, err));
    call->engine->dialect->add_bind_mount(&words, guest.text, HUTCH_GUEST_MOUNT, true);
    call->engine->dialect->add_bind_mount(&words, path, TREE_MOUNT, false);
    hutch__words_add(&words, "--");
    hutch__words_add(&words, "%s", image);
    hutch__words_add(&words, "%s", user ? HUTCH_GIVE_VERB : HUTCH_TAKE_VERB);
    hutch__words_add(&words, TREE_MOUNT);
    if (user)
        hutch__words_add(&words, "%s", user);
    HUTCH_AUTO_FREE struct hutch__call *uncancelled = hutch__call_without_cancel(call);
    if (!uncancelled)
        return hutch__fail_memory(err);
    struct hutch__subprocess process = { .timeout_ms = call->timeout_ms * TREE_TIMEOUT_FACTOR };
    return hutch__engine_program_run(uncancelled, &words, process, err);
}

/* The image's name may be gone by now, but its id stays for as long as the container. */
static const char *image_of(const struct hutch__container *container)
{
    return hutch__json_string_or(container->document, "imageId", "");
}

/* The guest needs nothing of an image. So any will do if the container has gone. */
static int take_with_any_image(const struct hutch__call *call, const char *path, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    HUTCH_TRY(
        hutch__engine_program_call(call, call->engine->dialect->list_images, NULL, &names, err));
    char *rest = names.data;
    const char *image = hutch__next_line(&rest);
    if (!image)
        return hutch__fail(err, HUTCH_EIMAGE, "the engine has no image to do that in; pull any");
    return change_owners(call, image, path, NULL, err);
}

static int take_tree(const struct hutch__call *call, const char *container_name, const char *path,
                     hutch_error **err)
{
    if (!shows_true_owners(call) || geteuid() == 0)
        return 0;
    HUTCH_AUTO_CONTAINER(container);
    int r = hutch__driver_find(call, container_name, &container, err);
    if (r == 0 && hutch__container_exists(&container))
        r = change_owners(call, image_of(&container), path, NULL, err);
    else if (r == 0)
        r = take_with_any_image(call, path, err);
    return r < 0 ? hutch__wrap(err, r, "cannot take over the files of the sandbox's users") : 0;
}

static int take_over(const struct hutch__call *call, const struct hutch__volume *volume,
                     hutch_error **err)
{
    return take_tree(call, hutch__review_container_name(volume->review),
                     hutch__volume_state_file(volume, HUTCH_CLONE_NAME).text, err);
}

static int give(const struct hutch__call *call, const char *image, const char *path,
                const char *user, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    int r = change_owners(call, image, path, user, &error);
    if (r == 0)
        return 0;
    if (strstr(hutch_error_message(error), call->home.text))
        return hutch__driver_refuse_unseen_clone(call, err);
    hutch__error_copy(err, error);
    return hutch__wrap(err, r, "cannot give the project's copy to the sandbox's user");
}

static bool is_normal_users_own(const char *path)
{
    struct stat status;
    return geteuid() != 0 && stat(path, &status) == 0 && status.st_uid == geteuid();
}

static int give_back(const struct hutch__call *call, const struct hutch__volume *volume,
                     bool has_written, hutch_error **err)
{
    struct hutch__path clone = hutch__volume_state_file(volume, HUTCH_CLONE_NAME);
    if (access(hutch__volume_state_file(volume, HAS_USER_FILE).text, F_OK) < 0 ||
        (!has_written && !is_normal_users_own(clone.text)))
        return 0;
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(
        hutch__driver_find(call, hutch__review_container_name(volume->review), &container, err));
    const char *user = hutch__json_string(container.manifest, CLONE_USER_MEMBER);
    /* A stopped container gets its clones when it starts. */
    return user && container.running ? give(call, image_of(&container), clone.text, user, err) : 0;
}

/* Gives each clone to `user`. It sets *is_another_user unless that turns out to be the caller, who
 * never needs this again. */
static int give_all(const struct hutch__call *call, const char *container_name, const char *image,
                    const char *user, bool *is_another_user, hutch_error **err)
{
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const struct hutch__mount *mount = &call->spec->mounts.items[i];
        if (mount->kind != HUTCH_MOUNT_REVIEW)
            continue;
        struct hutch__path clone = hutch__review_clone_path(call, container_name, mount->target);
        HUTCH_TRY(give(call, image, clone.text, user, err));
        if (is_normal_users_own(clone.text))
            continue;
        *is_another_user = true;
        int directory_length = (int)(strrchr(clone.text, '/') - clone.text);
        struct hutch__path note = hutch__path("%.*s/" HAS_USER_FILE, directory_length, clone.text);
        HUTCH_TRY(hutch__file_write(note.text, "", 0, 0600, err));
    }
    return 0;
}

int hutch__driver_give_clones(const struct hutch__call *call,
                              const struct hutch__container *container, hutch_error **err)
{
    const char *user = hutch__json_string(container->manifest, CLONE_USER_MEMBER);
    bool is_another_user = false;
    return user ? give_all(call, container->name, image_of(container), user, &is_another_user, err)
                : 0;
}

/* Returns NULL if the sandbox's user can write anybody's files. */
static const char *user_who_must_own(const struct hutch__run_command *command)
{
    const struct hutch__spec *spec = command->call->spec;
    const char *user = hutch__driver_sandbox_user(command);
    size_t length = strcspn(user, ":");
    bool is_root = (length == strlen("0") && *user == '0') ||
                   (length == strlen("root") && hutch__text_starts_with(user, "root"));
    uint64_t needed = hutch__capability_bits("DAC_OVERRIDE") | hutch__capability_bits("FOWNER");
    bool may_lack_rights =
        spec->dropped_capabilities.has_all || spec->dropped_capabilities.bits & needed;
    return is_root && !may_lack_rights ? NULL : user;
}

int hutch__driver_give_new_clones(struct hutch__run_command *command, hutch_error **err)
{
    const struct hutch__call *call = command->call;
    const char *user = shows_true_owners(call) ? user_who_must_own(command) : NULL;
    bool is_another_user = false;
    if (user)
        HUTCH_TRY(give_all(call, command->request->name, call->spec->image.reference, user,
                           &is_another_user, err));
    if (is_another_user)
        snprintf(command->clone_user.text, sizeof(command->clone_user.text), "%s", user);
    return 0;
}

void hutch__driver_note_clone_user(const struct hutch__run_command *command, json_t **manifest)
{
    if (*command->clone_user.text)
        hutch__json_set_text(manifest, CLONE_USER_MEMBER, command->clone_user.text);
}

/* ---- Deleting and measuring ---- */

static int run_tool(const struct hutch__call *call, const char **argv, struct hutch__buf *output,
                    hutch_error **err)
{
    const char *name = argv[0];
    struct hutch__path program;
    if (!hutch__path_find_program(name, &program))
        return hutch__fail(err, HUTCH_ESYSTEM, "'%s' is not installed; install coreutils", name);
    argv[0] = program.text;
    struct hutch__subprocess process = { .name = name,
                                         .argv = argv,
                                         .timeout_ms = call->timeout_ms * TREE_TIMEOUT_FACTOR,
                                         .output = output };
    int r = hutch__subprocess_run(&process, err);
    argv[0] = name;
    return r;
}

/* Tools such as Go's leave directories that not even their owner can write to. */
static int open_up_and_delete(const struct hutch__call *call, const char *path, hutch_error **err)
{
    run_tool(call, (const char *[]){ "chmod", "-R", "u+rwx", path, NULL }, NULL, NULL);
    return run_tool(call, (const char *[]){ "rm", "-rf", path, NULL }, NULL, err);
}

static int delete_tree(const struct hutch__call *call, const char *container_name, const char *path,
                       hutch_error **err)
{
    if ((access(path, F_OK) < 0 && errno == ENOENT) ||
        run_tool(call, (const char *[]){ "rm", "-rf", path, NULL }, NULL, NULL) == 0 ||
        open_up_and_delete(call, path, NULL) == 0)
        return 0;
    HUTCH_TRY(take_tree(call, container_name, path, err));
    return open_up_and_delete(call, path, err);
}

/* `du` prints its total even if it cannot read every directory. */
static uint64_t measure_tree(const struct hutch__call *call, const char *path)
{
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    run_tool(call, (const char *[]){ "du", "-sk", path, NULL }, &output, NULL);
    return strtoull(hutch__buf_text(&output), NULL, 10) * 1024;
}

const struct hutch__review_ops hutch__driver_review = {
    .take_over = take_over,
    .give_back = give_back,
    .delete_tree = delete_tree,
    .measure_tree = measure_tree,
};
