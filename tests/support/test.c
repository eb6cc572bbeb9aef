#include "support/test.h"

#include <fnmatch.h>
#include <pthread.h>
#include <time.h>

enum { TESTS_MAX = 512, TEST_SECONDS_MAX = 180 };

_Thread_local hutch_error *error;

static struct test {
    struct CMUnitTest unit;
    bool (*applies)(void);
    const char *condition;
} tests[TESTS_MAX];
static size_t test_count;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct cleanup {
    struct cleanup *next;
    void (*release)(void *thing);
    void *thing;
} * cleanups;

void *after_test(void (*release)(void *thing), void *thing)
{
    struct cleanup *entry = malloc(sizeof(*entry));
    pthread_mutex_lock(&mutex);
    *entry = (struct cleanup){ .next = cleanups, .release = release, .thing = thing };
    cleanups = entry;
    pthread_mutex_unlock(&mutex);
    return thing;
}

void renew_deadline(void)
{
    alarm(TEST_SECONDS_MAX);
}

static int set_up(__attribute__((unused)) void **state)
{
    renew_deadline();
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    while (cleanups) {
        struct cleanup *entry = cleanups;
        cleanups = entry->next;
        entry->release(entry->thing);
        free(entry);
    }
    hutch_error_free(error);
    error = NULL;
    return 0;
}

void test_register(const char *name, void (*run)(void **state), bool (*applies)(void),
                   const char *condition)
{
    if (test_count == TESTS_MAX)
        abort();
    tests[test_count++] = (struct test){
        .unit = { .name = name,
                  .test_func = run,
                  .setup_func = set_up,
                  .teardown_func = tear_down },
        .applies = applies,
        .condition = condition,
    };
}

char *text(const char *format, ...)
{
    char *result;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&result, format, arguments) < 0)
        abort();
    va_end(arguments);
    return after_test(free, result);
}

char *repeated(char byte, size_t count)
{
    char *bytes = after_test(free, calloc(1, count + 1));
    memset(bytes, byte, count);
    return bytes;
}

uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed >> 33;
}

char *random_bytes(uint64_t seed, size_t count)
{
    char *bytes = repeated(0, count);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (char)next_random(&seed);
    return bytes;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *parsed(char *json)
{
    json_t *value = json_loads(after_test(free, json), JSON_ALLOW_NUL, NULL);
    assert_non_null(value);
    return after_test(release_json, value);
}

char *with_double_quotes(const char *json)
{
    char *copy = text("%s", json);
    for (char *at = copy; *at; at++)
        if (*at == '\'')
            *at = '"';
    return copy;
}

static void release_config(void *config)
{
    hutch_config_free(config);
}

hutch_config *config_from(const char *json)
{
    hutch_config *config;
    assert_ok(hutch_config_new(&config, &error));
    after_test(release_config, config);
    assert_ok(hutch_config_load_json(config, with_double_quotes(json), strlen(json),
                                     HUTCH_CONFIG_TRUSTED, &error));
    return config;
}

void check_ok(int code, const char *file, int line)
{
    if (code == 0 && !error)
        return;
    print_error("%s: %s\n", hutch_code_name(code), hutch_error_message(error));
    _fail(file, line);
}

void check_contains(const char *whole, const char *part, bool expected, const char *file, int line)
{
    if (whole && (strstr(whole, part) != NULL) == expected)
        return;
    print_error("\"%.2000s\" %s \"%s\"\n", whole ? whole : "(null)",
                expected ? "lacks" : "contains", part);
    _fail(file, line);
}

void check_fails(int code, int expected, const char *part, const char *file, int line)
{
    if (code != expected || hutch_error_code(error) != expected) {
        print_error("expected %s, got %s: %s\n", hutch_code_name(expected), hutch_code_name(code),
                    hutch_error_message(error));
        _fail(file, line);
    }
    check_contains(hutch_error_message(error), part, true, file, line);
    check_contains(hutch_error_message(error), "\n", false, file, line);
    hutch_error_free(error);
    error = NULL;
}

static bool matches_any_test(const char *pattern)
{
    for (size_t i = 0; i < test_count; i++)
        if (fnmatch(pattern, tests[i].unit.name, 0) == 0)
            return true;
    return false;
}

static bool is_chosen(const char *name, int argc, char **argv)
{
    if (argc == 1)
        return true;
    for (int i = 1; i < argc; i++)
        if (fnmatch(argv[i], name, 0) == 0)
            return true;
    return false;
}

int main(int argc, char **argv)
{
    /* Every pattern must match, or a renamed test would drop out of a named subset unnoticed. */
    for (int i = 1; i < argc; i++) {
        if (!matches_any_test(argv[i])) {
            fprintf(stderr, "no test has a name like '%s'\n", argv[i]);
            return 1;
        }
    }

    static struct CMUnitTest chosen[TESTS_MAX];
    size_t chosen_count = 0;
    size_t inapplicable_count = 0;
    for (size_t i = 0; i < test_count; i++) {
        if (!is_chosen(tests[i].unit.name, argc, argv))
            continue;
        if (tests[i].applies()) {
            chosen[chosen_count++] = tests[i].unit;
        } else {
            print_message("n/a   %s (needs %s)\n", tests[i].unit.name, tests[i].condition);
            inapplicable_count++;
        }
    }
    if (inapplicable_count)
        print_message("%zu not applicable\n", inapplicable_count);
    if (!chosen_count) {
        fputs("none of the chosen tests applies here\n", stderr);
        return 1;
    }
    return _cmocka_run_group_tests(argv[0], chosen, chosen_count, NULL, NULL) != 0;
}
