/* The base of the C tests, over cmocka. A test registers itself by its definition. Each argument of
 * a test program is a pattern of the names to run. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>
#include <jansson.h>

#include "hutch.h"

void test_register(const char *name, void (*run)(void **state), bool (*applies)(void),
                   const char *condition);

/* Where the condition is false, the test is reported as not applicable and is not run. */
#define TEST_IF(name, condition)                                                                   \
    static void name(void **state);                                                                \
    static bool name##_applies(void)                                                               \
    {                                                                                              \
        return condition;                                                                          \
    }                                                                                              \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        test_register(#name, name, name##_applies, #condition);                                    \
    }                                                                                              \
    static void name(__attribute__((unused)) void **state)

#define TEST(name) TEST_IF(name, true)

/* Returns `thing`, and calls release(thing) after the test. Things are released in reverse order.
 * Any thread may call this. */
void *after_test(void (*release)(void *thing), void *thing);

/* The results of these functions are freed when the test ends. */
char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *repeated(char byte, size_t count);
char *random_bytes(uint64_t seed, size_t count);
/* Parses text that the library returned, and takes ownership of it. */
json_t *parsed(char *json);
/* In the JSON that these two take, ' stands for ", which spares the backslashes. */
hutch_config *config_from(const char *json);
char *with_double_quotes(const char *json);

/* A test that hangs is killed after three minutes. A test of many slow steps calls this after each,
 * so that a busy machine does not look like a hang. */
void renew_deadline(void);

uint64_t next_random(uint64_t *seed);
double seconds_now(void);

/* The call under test stores its error here, for assert_ok() and assert_fails() to read. */
extern _Thread_local hutch_error *error;

void check_ok(int code, const char *file, int line);
void check_fails(int code, int expected, const char *part, const char *file, int line);
void check_contains(const char *whole, const char *part, bool expected, const char *file, int line);
#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
#define assert_fails(call, code, part) check_fails(call, code, part, __FILE__, __LINE__)
#define assert_contains(whole, part) check_contains(whole, part, true, __FILE__, __LINE__)
#define assert_lacks(whole, part) check_contains(whole, part, false, __FILE__, __LINE__)
#define assert_field(object, key, value)                                                           \
    assert_string_equal(json_string_value(json_object_get(object, key)), value)
