#include "e2e/review/model/model.h"

static unsigned first_seed;
static uint64_t random_state;

static unsigned setting(const char *name, unsigned fallback)
{
    const char *value = getenv(name);
    return value ? (unsigned)strtoul(value, NULL, 10) : fallback;
}

void play_seeds(void (*play)(unsigned rounds), unsigned default_rounds, unsigned rounds_per_seed)
{
    unsigned left = setting("MODEL_ROUNDS", default_rounds);
    for (unsigned seed = setting("MODEL_SEED", 1); left; seed++) {
        unsigned rounds = left < rounds_per_seed ? left : rounds_per_seed;
        renew_deadline();
        use_seed(seed);
        play(rounds);
        left -= rounds;
    }
}

void use_seed(unsigned seed)
{
    trace("seed %u", seed);
    first_seed = seed;
    random_state = seed * 0x9e3779b97f4a7c15ULL + 1;
}

unsigned current_seed(void)
{
    return first_seed;
}

unsigned random_below(unsigned limit)
{
    return (unsigned)((next_random(&random_state) >> 16) % limit);
}

bool one_in(unsigned count)
{
    return random_below(count) == 0;
}

const char *random_word(const char *const *words)
{
    unsigned count = 1;
    while (words[count])
        count++;
    return words[random_below(count)];
}

void trace(const char *format, ...)
{
    if (!getenv("MODEL_TRACE"))
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

const char *host_output(const char *directory, const char *script)
{
    const char *settings = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 LC_ALL=C "
                           "XDG_CONFIG_HOME=/dev/null GIT_COMMITTER_NAME=Tester "
                           "GIT_COMMITTER_EMAIL=tester@example.org";
    /* NOLINTNEXTLINE(cert-env33-c): the script is the test's own */
    FILE *pipe = popen(text("set -e; %s; cd '%s'\n%s", settings, directory, script), "r");
    assert_non_null(pipe);
    char *output = NULL;
    size_t capacity = 0;
    bool is_empty = getdelim(&output, &capacity, '\0', pipe) < 0;
    after_test(free, output);
    require(pclose(pipe) == 0, "this failed on the host: %s", script);
    return is_empty ? "" : output;
}

const char *best_effort(const char *script)
{
    return text("(set +e\n%s\n:) 2>/dev/null", script);
}

hutch_sandbox *start_reviewing(const char *project)
{
    hutch_sandbox *sandbox =
        sandbox_from(text("{'network': 'none', 'reviewVolumes': {'%s': '/workspace'}}", project));
    start(sandbox);
    return sandbox;
}
