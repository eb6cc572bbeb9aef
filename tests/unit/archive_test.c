/* Unpacking what a hostile guest could send. */
#include <ftw.h>

#include "archive/unpack.h"
#include "base/file.h"
#include "support/test.h"

static int remove_one(const char *path, __attribute__((unused)) const struct stat *status,
                      __attribute__((unused)) int type, __attribute__((unused)) struct FTW *place)
{
    return remove(path);
}

static void remove_tree(void *path)
{
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

/* Makes a directory that holds the file "outside/victim" and the directory "into". */
static const char *make_place(void)
{
    char *place = after_test(remove_tree, mkdtemp(text("/tmp/hutch-archive-XXXXXX")));
    assert_true(hutch__tree_make_directories(text("%s/outside", place)));
    assert_true(hutch__tree_make_directories(text("%s/into", place)));
    assert_ok(hutch__file_write(text("%s/outside/victim", place), "safe", 4, 0600, &error));
    return place;
}

static void assert_nothing_escaped(const char *place)
{
    HUTCH_AUTO_BUF struct hutch__buf victim = { 0 };
    assert_ok(hutch__file_read(text("%s/outside/victim", place), 100, &victim, &error));
    assert_string_equal(victim.data, "safe");
    struct stat status;
    assert_true(stat(text("%s/outside/victim", place), &status) == 0 &&
                (status.st_mode & 07777) == 0600);
    const char *directories[] = { place, text("%s/outside", place) };
    for (int i = 0; i < 2; i++) {
        HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
        assert_ok(hutch__listing_read(&listing, directories[i], &error));
        assert_int_equal(listing.count, 2 - i);
    }
}

static void begin(struct hutch__buf *out, enum hutch__entry_kind kind, const char *name,
                  const char *target)
{
    hutch__entry_write(out, &(struct hutch__entry){ kind, 06777, .name = name, .target = target });
    if (kind == HUTCH_ENTRY_FILE)
        hutch__frame_write(out, 0, HUTCH_FRAME_DATA, 0, "evil", 4);
}

static void end(struct hutch__buf *out)
{
    hutch__frame_write(out, 0, HUTCH_FRAME_END, 0, NULL, 0);
}

/* Unpacks `step` bytes at a time. Returns the error's message, or "" after a success. */
static const char *unpack(struct hutch__buf *archive, const char *destination, size_t step)
{
    HUTCH_CLEANUP(hutch__unpacker_clear) struct hutch__unpacker unpacker;
    hutch__unpacker_init(&unpacker, destination, "top");
    for (size_t at = 0; at < archive->length; at += step)
        if (!hutch__unpack(&unpacker, archive->data + at, HUTCH_MIN(step, archive->length - at)))
            break;
    hutch__buf_clear(archive);
    return text("%s", unpacker.walk.error.message);
}

TEST(archive_name_cannot_leave_the_destination)
{
    const char *place = make_place();
    const char *names[] = {
        "..", ".", "", "../../outside/victim", text("%s/outside/victim", place), repeated('n', 256)
    };
    struct hutch__buf archive = { 0 };
    for (size_t i = 0; i < 2 * HUTCH_COUNT(names); i++) {
        begin(&archive, HUTCH_ENTRY_DIRECTORY, "../outside", "");
        begin(&archive, i % 2 ? HUTCH_ENTRY_FILE : HUTCH_ENTRY_DIRECTORY, names[i / 2], "");
        end(&archive);
        assert_contains(unpack(&archive, text("%s/into", place), 1), "do not trust");
    }
    begin(&archive, HUTCH_ENTRY_LINK, "top", "outside");
    end(&archive);
    assert_contains(unpack(&archive, text("%s/into/new", place), 1), "do not trust");
    for (int i = 0; i < 2; i++) {
        begin(&archive, HUTCH_ENTRY_FILE, "sibling", "");
        end(&archive);
    }
    assert_contains(unpack(&archive, text("%s/into/new", place), 1), "do not trust");
    for (int i = 0; i <= HUTCH_TREE_DEPTH_MAX; i++)
        begin(&archive, HUTCH_ENTRY_DIRECTORY, "d", "");
    assert_contains(unpack(&archive, text("%s/into", place), 100), "200 directories deep");
    assert_nothing_escaped(place);
}

TEST(archive_link_is_never_written_through_and_no_setuid_is_set)
{
    const char *place = make_place();
    struct hutch__buf archive = { 0 };
    begin(&archive, HUTCH_ENTRY_DIRECTORY, "top", "");
    begin(&archive, HUTCH_ENTRY_LINK, "file", "../../outside/victim");
    end(&archive);
    begin(&archive, HUTCH_ENTRY_FILE, "file", "");
    end(&archive);
    begin(&archive, HUTCH_ENTRY_LINK, "door", "../../outside");
    end(&archive);
    begin(&archive, HUTCH_ENTRY_DIRECTORY, "door", "");
    begin(&archive, HUTCH_ENTRY_FILE, "victim", "");
    end(&archive);
    assert_contains(unpack(&archive, text("%s/into", place), 5), "symbolic link");
    struct stat status;
    assert_int_equal(lstat(text("%s/into/top/file", place), &status), 0);
    assert_int_equal(status.st_mode, S_IFREG | 0777);
    assert_nothing_escaped(place);
}

TEST(archive_of_random_records_stays_inside)
{
    const char *place = make_place();
    const char *names[] = { "a", "b", "victim", "a", "b", "outside", "a", "b", "..", "a/victim" };
    const char *targets[] = { text("%s/outside", place), text("%s/outside/victim", place), place,
                              "..", "a" };
    uint64_t seed = 4;
    int accepted = 0;
    for (int round = 0; round < 1500; round++) {
        struct hutch__buf archive = { 0 };
        begin(&archive, HUTCH_ENTRY_DIRECTORY, "top", "");
        for (uint64_t left = next_random(&seed) % 8; left--;) {
            enum hutch__entry_kind kind = 1 + next_random(&seed) % 4;
            const char *name = names[next_random(&seed) % HUTCH_COUNT(names)];
            begin(&archive, kind, name, targets[next_random(&seed) % HUTCH_COUNT(targets)]);
            for (uint64_t ends = (kind != HUTCH_ENTRY_DIRECTORY) + (next_random(&seed) % 8 == 0);
                 ends--;)
                end(&archive);
        }
        if (round % 4 == 0)
            archive.data[next_random(&seed) % archive.length] ^= 1;
        accepted +=
            !*unpack(&archive, text("%s/into/%d/", place, round / 5), 1 + next_random(&seed) % 64);
    }
    assert_in_range(accepted, 100, 1400);
    assert_nothing_escaped(place);
}
