/* Reads the input as a Dockerfile. */
#include <string.h>

#include "engine/dockerfile.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *arguments = json_pack("{ss}", "TAG", "1");
    const struct hutch__dockerfile_settings settings = { .arguments = arguments,
                                                         .predefined = arguments };
    HUTCH_CLEANUP(hutch__dockerfile_clear) struct hutch__dockerfile dockerfile = { 0 };
    if (hutch__dockerfile_parse((const char *)data, size, &settings, &dockerfile, NULL) < 0)
        return 0;
    require(strlen(dockerfile.text.data) == dockerfile.text.length);
    /* The embedded engine replaces each reference in turn, and relies on this. */
    size_t end = 0;
    for (size_t i = 0; i < dockerfile.images.count; i++) {
        const struct hutch__dockerfile_source *image = &dockerfile.images.items[i];
        require(end <= image->start && image->start <= image->end);
        end = image->end;
    }
    require(end < dockerfile.text.length);
    return 0;
}
