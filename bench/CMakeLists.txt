add_executable(bench apply.c bench.c commands.c idle.c loaded.c measure.c rates.c review.c sandboxes.c scale.c starts.c)
target_compile_options(bench PRIVATE ${HUTCH_WARNINGS})
target_link_libraries(bench hutch_static)
