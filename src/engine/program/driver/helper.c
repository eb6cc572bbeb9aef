#include "engine/program/driver/helper.h"

#include <stdio.h>

#include "engine/program/driver/inspect.h"
#include "state/programs.h"

#define HELPER_LABEL "hutch.helper-of"

enum { RANDOM_DIGITS = 16 };

void hutch__helper_clear(struct hutch__helper *helper)
{
    hutch__words_clear(&helper->words);
}

int hutch__helper_begin(struct hutch__helper *helper, const struct hutch__call *call,
                        const struct hutch__container *container, hutch_error **err)
{
    struct hutch__words *words = &helper->words;
    struct hutch__path guest;
    HUTCH_TRY(hutch__program_write_out(hutch__guests[0], call->home.text, &guest, err));
    HUTCH_TRY(hutch__random_hex(&helper->random, RANDOM_DIGITS, err));
    /* The engine's settings may give each container a user namespace of its own, in which a
     * capability would not count for the sandbox's network or files. */
    HUTCH_TRY(hutch__engine_program_begin(
        call,
        "run --rm --pull=never --log-driver=none --no-healthcheck --workdir=/ --user=0:0 "
        "--init=false --userns=host --cap-drop=ALL --security-opt=label=disable",
        words, err));
    char directory[sizeof(HUTCH_HELPER_MOUNT_PREFIX) + sizeof(helper->random)];
    snprintf(directory, sizeof(directory), HUTCH_HELPER_MOUNT_PREFIX "%s", helper->random.text);
    call->engine->dialect->add_bind_mount(words, guest.text, directory, true);
    hutch__words_add(words, "--entrypoint=%s/guest", directory);
    hutch__words_add(words, "--label=" HELPER_LABEL "=%s", container->id);
    /* The engine would otherwise make and fill a new volume for each VOLUME of the image. */
    hutch__words_add(words, "--volumes-from=%s:ro", container->id);
    return 0;
}

void hutch__helper_end_flags(struct hutch__helper *helper, const struct hutch__container *container)
{
    hutch__words_add(&helper->words, "--");
    /* The image's name may be gone by now. Only a container that was just created lacks the id. */
    hutch__words_add(&helper->words, "%s",
                     hutch__json_string_or(container->document, "imageId", container->image));
}

int hutch__helper_remove_leftovers(const struct hutch__call *call,
                                   const struct hutch__container *container, hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, "ps --all --quiet --no-trunc", &words, err));
    hutch__words_add(&words, "--filter=label=" HELPER_LABEL "=%s", container->id);
    HUTCH_AUTO_BUF struct hutch__buf ids = { 0 };
    HUTCH_TRY(
        hutch__engine_program_run(call, &words, (struct hutch__subprocess){ .output = &ids }, err));
    char *rest = ids.data;
    for (char *id = hutch__next_line(&rest); id; id = hutch__next_line(&rest)) {
        int r = hutch__engine_program_call(call, "rm --force", id, NULL, err);
        HUTCH_TRY(hutch__ignore_error(HUTCH_ENOT_FOUND, r, err));
    }
    return 0;
}
