#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "programs/guest/process/program.h"
#include "support/test.h"

/* Runs `true` in a directory that holds a script of that name, which exits with 42. */
static int exit_code_of_true(char **env)
{
    static const char content[] = "#!/bin/sh\nexit 42\n";
    char *directory = mkdtemp(text("/tmp/hutch-program-XXXXXX"));
    assert_non_null(directory);
    char *script = text("%s/true", directory);
    assert_ok(hutch__file_write(script, content, strlen(content), 0755, &error));
    pid_t child = fork();
    if (child == 0) {
        char *words[PROGRAM_SPARE_WORDS + 2] = { [PROGRAM_SPARE_WORDS] = "true" };
        enum program_start start = PROGRAM_STARTED;
        if (chdir(directory) < 0)
            _exit(1);
        _exit(program_run(words + PROGRAM_SPARE_WORDS, env, STDERR_FILENO, &start));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(unlink(script), 0);
    assert_int_equal(rmdir(directory), 0);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST(guest_searches_the_working_directory_only_if_path_names_it)
{
    assert_int_equal(exit_code_of_true((char *[]){ NULL }), 0);
    assert_int_equal(exit_code_of_true((char *[]){ "PATH=:/bin", NULL }), 42);
}
