cmake_minimum_required(VERSION 3.22)
project(example_plugin LANGUAGES C)

find_package(optpipe REQUIRED)
add_library(example_plugin MODULE example_pass.c)
target_link_libraries(example_plugin PRIVATE optpipe::optpipe)

enable_testing()
optpipe_add_golden_test(example_plugin example-pass.golden)
