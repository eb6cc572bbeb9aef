/* The same bytes as a path that a user names, as a baseline, and as the plan of an unfinished
 * apply. */
#include "fuzz/fuzz.h"
#include "review/plan.h"
#include "review/selection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    HUTCH_CLEANUP(hutch__volume_clear)
    struct hutch__volume volume = { scratch(), { "/work" }, "", hutch__path("%s", scratch()) };
    HUTCH_AUTO_FREE char *given = strndup(size ? (const char *)data : "", size);
    hutch_error *error = NULL;
    require(hutch__volume_open(&volume, NULL) == 0);
    check_outcome(hutch__select(&(struct hutch__review){ &volume, 1 },
                                (const char *[]){ given, NULL }, false, &error),
                  &error);
    const char *path;
    json_t *wanted;
    json_object_foreach(volume.wanted, path, wanted) {
        struct hutch__path framed = hutch__path("/%s/", path);
        require(!strstr(framed.text, "/../") && !strstr(framed.text, "/./") &&
                (!*path || !strstr(framed.text, "//")));
        require(hutch__volume_covers(&volume, path) == json_is_true(wanted));
    }
    struct hutch__path file = hutch__path("%s/baseline", scratch());
    json_auto_t *plan = NULL;
    require(hutch__file_write(file.text, data, size, 0600, NULL) == 0);
    require(hutch__plan_load(file.text, &plan, NULL) == 0);
    HUTCH_CLEANUP(hutch__baseline_clear) struct hutch__baseline baseline = { 0 };
    int r = hutch__baseline_open(&baseline, &volume, &error);
    check_outcome(r, &error);
    if (r == 0)
        hutch__baseline_find(&baseline, "src/a");
    check_outcome(hutch__baseline_renew(&volume, &error), &error);
    return 0;
}
