add_executable(bench bench.c)
target_compile_options(bench PRIVATE ${HUTCH_WARNINGS})
target_link_libraries(bench hutch_static)
