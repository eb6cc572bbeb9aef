/* Usage: PROGRAM CORPUS. A corpus has an input on each line, in base64. */
#include "base/base64.h"
#include "fuzz/fuzz.h"

int main(int argc, char **argv)
{
    FILE *corpus = argc == 2 ? fopen(argv[1], "r") : NULL;
    require(corpus);
    size_t count = 0;
    for (char line[1 << 16]; fgets(line, sizeof(line), corpus); count++) {
        json_auto_t *holder = json_pack("{ss%}", "input", line, strcspn(line, "\n"));
        HUTCH_AUTO_BUF struct hutch__buf input = { 0 };
        require(hutch__base64_decode(holder, "input", &input, NULL) == 0);
        /* Of the exact size, so that a read past its end is seen. */
        HUTCH_AUTO_FREE uint8_t *exact = malloc(input.length + !input.length);
        LLVMFuzzerTestOneInput(memcpy(exact, hutch__buf_text(&input), input.length), input.length);
    }
    fclose(corpus);
    return !count;
}
