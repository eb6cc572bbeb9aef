/* Finding the images that a Dockerfile needs. */
#include "engine/dockerfile.h"
#include "support/test.h"

/* `images` has "REFERENCE;" for each, with "?" for an unknown one, and "PLATFORM " before it. */
static const struct {
    const char *text;
    const char *target;
    const char *images;
} cases[] = {
    { "from a", NULL, "a;" },
    { "\xef\xbb\xbf  FROM \\ \r\n# note\r\n\r\n a:1\r\n", NULL, "a:1;" },
    { "# escape=`\nRUN x\\\nFROM `\n a", NULL, "a;" },
    { "# note\n# escape=`\nFROM a\nRUN x `\nFROM b", NULL, "b;" },
    { "FROM scratch\nRUN echo \\\nFROM b", NULL, "" },
    { "FROM --platform=$BUILDPLATFORM a", NULL, "linux/test a;" },

    { "ARG A=x B=\"$A-y\"\nFROM ${B}:'1'", NULL, "x-y:1;" },
    { "ARG GIVEN=default\nFROM a:$GIVEN", NULL, "a:given;" },
    { "FROM a$GIVEN", NULL, "a;" },
    { "ARG E=\nARG S=s\nFROM ${E:-a}${E-b}${U-${S}}${S:+c}${E:+d}${S:?e}", NULL, "ascs;" },
    { "FROM a\nARG B=b\nFROM c$B", NULL, "c;" },
    { "ARG A=a.b\nARG B=${A%.b}\nFROM $B", NULL, "?;" },
    { "FROM ${A", NULL, "?;" },

    { "FROM a AS One\nFROM b AS two\nFROM one", NULL, "a;" },
    { "FROM a AS one\nFROM b AS two\nFROM one", "TWO", "b;" },
    { "FROM a AS a\nFROM b\nCOPY --chown=1 --from=a / /", NULL, "a;b;" },
    { "FROM a\nFROM b\nFROM c\nCOPY --from=0 / /\nCOPY --from=99 / /", NULL, "a;c;" },
    { "FROM a\nCOPY --from=b / /\nRUN --mount=type=bind,from=c,target=/ x --from=d", NULL,
      "a;b;c;" },

    { "FROM a\nRUN <<A cat <<-'B'\nfrom b import c\nA\nFROM c\n\tB\nCOPY --from=d / /", NULL,
      "a;d;" },
    { "FROM a\nRUN echo '<<B' $((1 << 2))\nFROM b\nB", NULL, "b;" },
};

static int parse(const char *text, const char *target, struct hutch__dockerfile *out)
{
    json_auto_t *arguments = json_pack("{ss}", "GIVEN", "given");
    json_auto_t *predefined = json_pack("{ss}", "BUILDPLATFORM", "linux/test");
    const struct hutch__dockerfile_settings settings = { arguments, predefined, target };
    return hutch__dockerfile_parse(text, strlen(text), &settings, out, NULL);
}

TEST(dockerfile_gives_the_images_that_its_target_needs)
{
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++) {
        HUTCH_CLEANUP(hutch__dockerfile_clear) struct hutch__dockerfile dockerfile = { 0 };
        assert_int_equal(parse(cases[i].text, cases[i].target, &dockerfile), 0);
        HUTCH_AUTO_BUF struct hutch__buf found = { 0 };
        for (size_t k = 0; k < dockerfile.images.count; k++) {
            const struct hutch__dockerfile_source *image = &dockerfile.images.items[k];
            if (image->platform)
                hutch__buf_printf(&found, "%s ", image->platform);
            hutch__buf_printf(&found, "%s;", image->reference ? image->reference : "?");
        }
        if (strcmp(hutch__buf_text(&found), cases[i].images) != 0)
            fail_msg("'%s' gave '%s'", cases[i].text, hutch__buf_text(&found));
    }
}

TEST(dockerfile_keeps_its_lines_and_says_where_each_image_is)
{
    HUTCH_CLEANUP(hutch__dockerfile_clear) struct hutch__dockerfile dockerfile = { 0 };
    assert_int_equal(
        parse("FROM \\\r\n ba\\\nse AS x\nRUN a \\\n <<B\r\n# c\r\nB", NULL, &dockerfile), 0);
    assert_string_equal(dockerfile.text.data, "\n\nFROM  base AS x\nRUN a \\\n <<B\n# c\nB\n");
    const struct hutch__dockerfile_source *image = &dockerfile.images.items[0];
    assert_int_equal(image->start, strlen("\n\nFROM  "));
    assert_int_equal(image->end, strlen("\n\nFROM  base"));
    assert_int_equal(dockerfile.heredoc_line, 4);
}
