pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# A program for each file in unit/.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE optpipe_internal PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endforeach()

# tests/package and bench/ build these on their own. Here they meet the warnings and the linter.
add_library(outside_programs OBJECT package/threads.c ../examples/one_call.c ../examples/runtime.c
  ../examples/plugin/example_pass.c ../bench/callers/call_api.c)
target_link_libraries(outside_programs PRIVATE optpipe::optpipe)

add_library(wrong_plugin MODULE python/wrong_plugin.c)
target_include_directories(wrong_plugin PRIVATE ../include)

add_library(interrupter MODULE python/interrupter.c)
target_link_libraries(interrupter PRIVATE ${CMAKE_DL_LIBS})
