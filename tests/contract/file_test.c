#include <signal.h>
#include <sys/wait.h>

#include "support/background.h"

#define WITH(...) (&(hutch_file_options){ .size = sizeof(hutch_file_options), __VA_ARGS__ })

static void record(void *file, const void *bytes, size_t length)
{
    fwrite(bytes, 1, length, file);
}

static const char *content_of(hutch_sandbox *box, const char *path, hutch_file_options *options,
                              size_t *length)
{
    char *bytes;
    size_t unused;
    options->user_data = open_memstream(&bytes, length ? length : &unused);
    int r = hutch_file_read(box, path, record, options, &error);
    fclose(options->user_data);
    after_test(free, bytes);
    assert_ok(r);
    return bytes;
}

static int put(hutch_sandbox *box, const char *path, const char *content,
               const hutch_file_options *options)
{
    return hutch_file_write(box, path, content, strlen(content), options, &error);
}

static void describe(void *log, const hutch_file *file)
{
    sprintf(strchr(log, 0), "%s %c %o %s;", file->name, " fdlo"[file->type], file -> mode,
            file -> link_target
            ? file -> link_target
            : file -> type == HUTCH_TYPE_FILE ? text("%d", (int)file->size_bytes) : "-");
}

GUEST_TEST(file_comes_back_as_written_with_no_tools_in_the_image)
{
    enum { SIZE = 5000000 };
    hutch_sandbox *box = sandbox_from(text("{'image': '%s'}", image("shell-less")));
    char *bytes = random_bytes(5, SIZE);
    const char *path = "new/parents/-a 'b'\n$c \xff";
    assert_ok(hutch_file_write(box, path, bytes, SIZE, NULL, &error));
    size_t length;
    const char *back = content_of(box, text("/workspace/%s", path), WITH(), &length);
    assert_int_equal(length, SIZE);
    assert_memory_equal(back, bytes, SIZE);
    back = content_of(box, path, WITH(.offset = 4000000, .length = 300000), &length);
    assert_int_equal(length, 300000);
    assert_memory_equal(back, bytes + 4000000, 300000);
    content_of(box, path, WITH(.offset = SIZE - 5, .length = 100), &length);
    assert_int_equal(length, 5);
    assert_string_equal(content_of(box, path, WITH(.offset = UINT64_MAX), NULL), "");
    assert_ok(hutch_file_write(box, path, NULL, 0, NULL, &error));
    assert_string_equal(content_of(box, path, WITH(), NULL), "");
    assert_contains(content_of(box, "/proc/meminfo", WITH(), NULL), "MemTotal");
}

GUEST_TEST(file_write_applies_a_mode_or_keeps_the_old_one)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_ok(put(box, "f", "1", NULL));
    assert_string_equal(output_of(box, "stat -c %a f"), "644\n");
    assert_ok(put(box, "f", "2", WITH(.mode = 0777)));
    assert_ok(put(box, "f", "3", NULL));
    assert_string_equal(output_of(box, "stat -c %a f; cat f"), "777\n3");
    assert_ok(put(box, "f", "4", WITH(.mode = HUTCH_MODE_NONE)));
    assert_string_equal(output_of(box, "stat -c %a f; ls -A"), "0\nf\n");

    for (int i = 0; i < 2; i++)
        assert_ok(put(box, "logs/log", "line;", WITH(.flags = HUTCH_FILE_APPEND)));
    assert_string_equal(output_of(box, "cat logs/log"), "line;line;");
    assert_fails(put(box, "/dev/null", "", WITH(.flags = HUTCH_FILE_APPEND)), HUTCH_EINVALID,
                 "device");

    output_of(box, "mkdir d; ln -s ../target d/link; ln -s loop loop");
    assert_ok(put(box, "d/link", "through", NULL));
    assert_string_equal(output_of(box, "readlink d/link; cat target"), "../target\nthrough");
    assert_fails(put(box, "loop", "", NULL), HUTCH_EINVALID, "form a loop");
    assert_fails(put(box, "d", "", NULL), HUTCH_EINVALID, "names a directory");
    assert_fails(put(box, "target/x", "", NULL), HUTCH_EINVALID, "target/x");
    assert_fails(put(box, "/dev/null", "", NULL), HUTCH_EINVALID, "device");
    assert_fails(put(box, "", "", NULL), HUTCH_EINVALID, "empty");
    assert_fails(put(box, "f", "", WITH(.offset = 1)), HUTCH_EINVALID, "offset");
    assert_fails(put(box, "f", "", WITH(.mode = 010000)), HUTCH_EINVALID, "07777");
}

TEST_IF(file_mounts_are_those_of_a_command, has_guest() && has_volumes())
{
    const char *host = host_directory();
    hutch_sandbox *box =
        sandbox_from(text("{'volumes': {'%s': '/data', '%s': '/fixed:ro'}, 'tmpfs': ['/memory']}",
                          host, host_directory()));
    write_file(text("%s/given", host), "from the host");
    assert_string_equal(content_of(box, "/data/given", WITH(), NULL), "from the host");
    assert_ok(put(box, "/data/made", "", NULL));
    assert_int_equal(access(text("%s/made", host), F_OK), 0);
    assert_ok(put(box, "/memory/f", "held", NULL));
    assert_string_equal(output_of(box, "cat /memory/f"), "held");
    assert_fails(put(box, "/fixed/f", "", NULL), HUTCH_EDENIED, "read-only");
    assert_fails(hutch_file_rename(box, "/memory/f", "/data/f", NULL, &error), HUTCH_EUNSUPPORTED,
                 "copy it");
}

GUEST_TEST(file_rights_are_those_of_a_command)
{
    hutch_sandbox *box = sandbox_from("{'tmpfs': ['/memory']}");
    assert_ok(put(box, "/memory/f", "held", NULL));
    assert_fails(put(box, "/sys/f", "", NULL), HUTCH_EDENIED, "/sys/f");
}

TEST_IF(file_rights_hold_between_users, has_guest() && engine_has("many-users"))
{
    hutch_sandbox *box = sandbox_from("{'tmpfs': ['/memory']}");
    assert_ok(put(box, "/memory/f", "held", NULL));
    output_of(box, "echo old >theirs; chown agent:staff theirs; chmod 600 /memory/f");
    assert_ok(put(box, "theirs", "new", NULL));
    assert_string_equal(output_of(box, "stat -c %U:%G theirs"), "agent:staff\n");
    assert_fails(hutch_file_read(box, "/memory/f", record, WITH(.user = "agent"), &error),
                 HUTCH_EDENIED, "permission denied");

    box = sandbox_from(text("{'image': '%s'}", image("user")));
    assert_ok(put(box, "mine", "", WITH(.mode = 0444)));
    assert_string_equal(output_of(box, "stat -c %U mine"), "agent\n");
    assert_fails(put(box, "mine", "changed", NULL), HUTCH_EDENIED, "mine");
    assert_fails(put(box, "/etc/new", "", NULL), HUTCH_EDENIED, "/etc/new");
}

GUEST_TEST(file_is_listed_made_renamed_and_removed)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(
        box,
        "chmod g-s .; printf abc >b; ln -s b a; mkfifo .pipe; touch -d '2020-01-02 03:04:05' b");
    assert_fails(hutch_file_mkdir(box, "c/d", NULL, &error), HUTCH_ENOT_FOUND, "c/d");
    assert_ok(
        hutch_file_mkdir(box, "c/d", WITH(.flags = HUTCH_FILE_RECURSIVE, .mode = 0700), &error));
    assert_ok(hutch_file_mkdir(box, "c/d", WITH(.flags = HUTCH_FILE_RECURSIVE), &error));
    assert_fails(hutch_file_mkdir(box, "c", NULL, &error), HUTCH_EEXISTS, "exists");
    assert_fails(hutch_file_mkdir(box, "b", WITH(.flags = HUTCH_FILE_RECURSIVE), &error),
                 HUTCH_EEXISTS, "exists");
    assert_fails(hutch_file_mkdir(box, "b/", WITH(.flags = HUTCH_FILE_RECURSIVE), &error),
                 HUTCH_EEXISTS, "exists");
    char log[256] = "";
    assert_ok(hutch_file_list(box, ".", describe, WITH(.user_data = log), &error));
    assert_ok(hutch_file_stat(box, "a", describe, WITH(.user_data = log), &error));
    assert_ok(hutch_file_stat(box, "a", describe,
                              WITH(.user_data = log, .flags = HUTCH_FILE_NO_FOLLOW), &error));
    assert_ok(hutch_file_stat(box, "c/d", describe, WITH(.user_data = log), &error));
    assert_string_equal(
        log, ".pipe o 644 -;a l 777 b;b f 644 3;c d 755 -;a f 644 3;a l 777 b;c/d d 700 -;");
    assert_fails(hutch_file_stat(box, "nope", describe, NULL, &error), HUTCH_ENOT_FOUND, "nope");
    assert_fails(hutch_file_list(box, "b", describe, NULL, &error), HUTCH_EINVALID, "'b'");

    assert_ok(hutch_file_rename(box, "b", "c/d/e", NULL, &error));
    assert_fails(hutch_file_rename(box, "b", "z", NULL, &error), HUTCH_ENOT_FOUND, "'b' to 'z'");
    output_of(box, "mkdir kept; touch kept/f; ln -s ../kept c/link; ln -s kept door");
    assert_fails(hutch_file_remove(box, "c", NULL, &error), HUTCH_EEXISTS, "not empty");
    hutch_file_options *all = WITH(.flags = HUTCH_FILE_RECURSIVE);
    assert_fails(hutch_file_remove(box, "/", all, &error), HUTCH_EINVALID, "ends in a name");
    assert_fails(hutch_file_remove(box, "c/..", all, &error), HUTCH_EINVALID, "ends in a name");
    assert_ok(hutch_file_remove(box, "door/", all, &error));
    assert_ok(hutch_file_remove(box, "c", all, &error));
    assert_ok(hutch_file_remove(box, "a", NULL, &error));
    assert_fails(hutch_file_remove(box, "c", all, &error), HUTCH_ENOT_FOUND, "'c'");
    assert_string_equal(output_of(box, "find . | sort | xargs"), ". ./.pipe ./kept ./kept/f\n");
}

GUEST_TEST(file_that_is_a_fifo_or_a_device_is_refused_at_once)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "mkfifo fifo");
    const char *paths[] = { "fifo", "/dev/zero", "/dev/ptmx", "/dev/stdout" };
    for (size_t i = 0; i < 4; i++) {
        assert_fails(hutch_file_read(box, paths[i], record, NULL, &error), HUTCH_EINVALID, "FIFO");
        assert_fails(hutch_file_copy_out(box, paths[i], host_directory(), NULL, &error),
                     HUTCH_EINVALID, "FIFO");
    }
    assert_fails(put(box, "fifo", "x", NULL), HUTCH_EINVALID, "FIFO");
    assert_fails(hutch_file_read(box, ".", record, NULL, &error), HUTCH_EINVALID, "directory");
    assert_string_equal(output_of(box, "echo alive"), "alive\n");
}

enum mishap { GIVES_UP, CANCELS, DIES, STOPS, NONE };

struct source {
    const char *id;
    enum mishap mishap;
    hutch_cancel *cancel;
    size_t given;
};

static int64_t give(void *user_data, void *buffer, size_t size)
{
    struct source *source = user_data;
    memset(buffer, 'n', size);
    if ((source->given += size) < 2 << 20 || source->mishap == NONE)
        return (int64_t)size;
    if (source->mishap == DIES)
        raise(SIGKILL);
    if (source->mishap == CANCELS)
        hutch_cancel_trigger(source->cancel);
    if (source->mishap == STOPS) {
        assert_ok(hutch_sandbox_stop(opened(source->id), NULL, &error));
        source->mishap = NONE;
    }
    return source->mishap == GIVES_UP ? -1 : (int64_t)size;
}

static bool write_and_die(void *id, __attribute__((unused)) int index)
{
    hutch_sandbox *box;
    return hutch_sandbox_open(&box, id, NULL, NULL, NULL) == 0 &&
           hutch_file_write_from(box, "f", give,
                                 WITH(.user_data = &(struct source){ .mishap = DIES }), NULL) == 0;
}

GUEST_TEST(file_stays_whole_when_a_write_is_interrupted)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_ok(put(box, "f", "old", NULL));
    for (enum mishap mishap = GIVES_UP; mishap < NONE; mishap++) {
        struct source source = { hutch_sandbox_id(box), mishap, new_cancel() };
        hutch_file_options *options = WITH(.user_data = &source, .cancel = source.cancel);
        int status = 0;
        if (mishap == DIES)
            assert_true(waitpid(in_child(write_and_die, (void *)source.id, 0), &status, 0) > 0 &&
                        WIFSIGNALED(status));
        else if (mishap == STOPS)
            assert_true(hutch_file_write_from(box, "f", give, options, NULL) < 0);
        else
            assert_fails(hutch_file_write_from(box, "f", give, options, &error), HUTCH_ECANCELLED,
                         "cancelled");
        await(box, "[ \"$(ls -A)\" = f ]");
        assert_string_equal(output_of(box, "cat f"), "old");
    }
}

GUEST_TEST(file_stays_whole_when_the_disk_is_full)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_ok(put(box, "/dev/shm/f", "old", NULL));
    assert_fails(hutch_file_write_from(box, "/dev/shm/f", give,
                                       WITH(.user_data = &(struct source){ .mishap = NONE }),
                                       &error),
                 HUTCH_ENO_SPACE, "/dev/shm/f");
    assert_string_equal(output_of(box, "cat /dev/shm/f; ls -A /dev/shm"), "oldf\n");
}

static const char *real_path(hutch_sandbox *box, const char *path,
                             const hutch_file_options *options)
{
    char *real;
    assert_ok(hutch_file_realpath(box, path, options, &real, &error));
    return after_test(free, real);
}

GUEST_TEST(file_path_is_resolved)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "mkdir -p a/b; ln -s a/b link; ln -s loop loop; touch a/f");
    assert_string_equal(real_path(box, "./link/../f", NULL), "/workspace/a/f");
    assert_string_equal(real_path(box, "..", NULL), "/");
    assert_string_equal(real_path(box, "//workspace", NULL), "/workspace");
    char *real;
    assert_fails(hutch_file_realpath(box, "a/g", NULL, &real, &error), HUTCH_ENOT_FOUND, "'a/g'");
    assert_fails(hutch_file_realpath(box, "loop", NULL, &real, &error), HUTCH_EINVALID, "'loop'");
}

GUEST_TEST(file_path_with_a_tilde_starts_at_home)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_ok(put(box, "~/notes/a", "home", NULL));
    assert_ok(put(box, "./~/a", "literal", NULL));
    assert_ok(put(box, "~a", "plain", NULL));
    /* The rename stays within the home, since the working directory may be another file system. */
    assert_ok(put(box, "~/unmoved", "moved", NULL));
    assert_ok(hutch_file_rename(box, "~/unmoved", "~/b", NULL, &error));
    assert_string_equal(output_of(box, "cat ~/notes/a ./~/a ./~a ~/b"), "homeliteralplainmoved");
    assert_string_equal(text("%s\n", real_path(box, "~", NULL)), output_of(box, "echo ~"));

    const char *host = host_directory();
    assert_ok(hutch_file_copy_out(box, "~", host, NULL, &error));
    assert_int_equal(access(text("%s/notes/a", host), F_OK), 0);
    assert_ok(hutch_file_copy_in(box, text("%s/b", host), "~/notes", NULL, &error));
    assert_string_equal(content_of(box, "~/notes/b", WITH(), NULL), "moved");

    assert_fails(hutch_file_remove(box, "~/", WITH(.flags = HUTCH_FILE_RECURSIVE), &error),
                 HUTCH_EINVALID, "./~");
    assert_ok(hutch_file_remove(box, "~/notes", WITH(.flags = HUTCH_FILE_RECURSIVE), &error));
    assert_string_equal(output_of(box, "ls ~"), "b\n");
}

TEST_IF(file_path_with_a_tilde_depends_on_the_user, has_guest() && engine_has("many-users"))
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *home = out(run(box, COMMAND(.command = "printf %s ~", .user = "1234")));
    assert_string_equal(real_path(box, "~", WITH(.user = "1234")), home);
    assert_string_not_equal(real_path(box, "~", NULL), home);
}

GUEST_TEST(file_path_with_a_tilde_follows_the_variable_of_commands)
{
    hutch_sandbox *box = sandbox_from("{'execEnv': {'HOME': '/tmp'}}");
    assert_string_equal(real_path(box, "~", NULL), "/tmp");
}

TEST(cwd_with_a_tilde_starts_at_home)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *expected = output_of(box, "mkdir -p ./~ ~/'a b'; echo ~/'a b'");
    assert_string_equal(out(run(box, COMMAND(.command = "pwd", .cwd = "~/a b"))), expected);
    assert_string_equal(out(run(box, COMMAND(.command = "pwd", .cwd = "./~"))), "/workspace/~\n");
    assert_string_equal(
        out(run(box, COMMAND(.command = "pwd", .cwd = "~", .env = WORDS("HOME=/tmp")))), "/tmp\n");
    assert_fails(hutch_sandbox_exec(box,
                                    COMMAND(.command = "pwd", .cwd = "~", .env = WORDS("HOME=")),
                                    NULL, &error),
                 HUTCH_EINVALID, "~");
}
