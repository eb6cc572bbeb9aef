#include "review/volume.h"

#include <fcntl.h>
#include <string.h>

int hutch__volume_open_project(struct hutch__volume *volume, hutch_error **err)
{
    volume->project = hutch__open_directory(AT_FDCWD, volume->project_path);
    if (volume->project < 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the review volume '%s' cannot be opened (%s); it must be a directory "
                           "that you can read",
                           volume->project_path, strerror(errno));
    return 0;
}

void hutch__volume_clear(struct hutch__volume *volume)
{
    hutch__close(&volume->project);
    if (volume->source)
        volume->source->ops->free(volume->source);
    volume->source = NULL;
    hutch__selection_clear(&volume->selection);
}

int hutch__volume_select_all(struct hutch__volume *volume, hutch_error **err)
{
    hutch__selection_clear(&volume->selection);
    return hutch__selection_add_tree(&volume->selection, "", err);
}

struct hutch__path hutch__volume_state_file(const struct hutch__volume *volume, const char *name)
{
    return hutch__path("%s/%s", volume->state_directory.text, name);
}

int hutch__review_open(const struct hutch__review *review, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__volume *volume = &review->volumes[i];
        HUTCH_TRY(volume->source->ops->open(volume->source, err));
        HUTCH_TRY(hutch__volume_open_project(volume, err));
    }
    return 0;
}

void hutch__review_clear(struct hutch__review *review)
{
    for (size_t i = 0; i < review->count; i++)
        hutch__volume_clear(&review->volumes[i]);
    free(review->volumes);
    *review = (struct hutch__review){ 0 };
}
