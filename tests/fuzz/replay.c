/* Usage: PROGRAM CORPUS
 * Gives a fuzz target each input of a corpus, which has one input on each line, in base64. */
#include "base/json/base64.h"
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
        /* The copy has the exact size, so that ASan sees a read past its end. */
        HUTCH_AUTO_FREE uint8_t *exact = malloc(input.length > 0 ? input.length : 1);
        require(exact);
        memcpy(exact, hutch__buf_text(&input), input.length);
        LLVMFuzzerTestOneInput(exact, input.length);
    }
    fclose(corpus);
    return count > 0 ? 0 : 1;
}
