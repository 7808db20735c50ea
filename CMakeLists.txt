cmake_minimum_required(VERSION 3.22)
file(STRINGS include/optpipe/api.h version REGEX "define OPTP_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(optpipe VERSION ${version} LANGUAGES C DESCRIPTION "A graph optimizer for neural networks")

option(OPTPIPE_TESTS "Build the tests, which need cmocka" OFF)
option(OPTPIPE_FUZZ "Build the fuzz targets with libFuzzer, which needs clang" OFF)
option(OPTPIPE_WERROR "Treat the compiler's warnings as errors" OFF)
include(CMakeDependentOption)
cmake_dependent_option(OPTPIPE_ANALYSIS "Build draw, partition and inspect --cuts, which need igraph"
  ${PROJECT_IS_TOP_LEVEL} "NOT SKBUILD" OFF)
set(OPTPIPE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

add_compile_definitions(_GNU_SOURCE)
# Tables leave out trailing fields, and nothing is read after a longjmp. Folded constants must not
# depend on whether the machine fuses a multiply with an add.
add_compile_options(-Wall -Wextra -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wno-missing-field-initializers $<$<C_COMPILER_ID:GNU>:-Wno-clobbered>
  -ffp-contract=off -fno-math-errno -fno-semantic-interposition)
if(OPTPIPE_WERROR)
  add_compile_options(-Werror)
endif()
if(OPTPIPE_SANITIZE)
  add_compile_options(-fsanitize=${OPTPIPE_SANITIZE} -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=${OPTPIPE_SANITIZE})
endif()
if(OPTPIPE_SANITIZE MATCHES address)
  add_compile_definitions($<$<C_COMPILER_ID:Clang>:__SANITIZE_ADDRESS__=1>) # as GCC does
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(CJSON REQUIRED libcjson)
pkg_check_modules(XXHASH REQUIRED libxxhash)
set(system_libraries ${CJSON_LINK_LIBRARIES} m pthread ${CMAKE_DL_LIBS})

include(cmake/Builtins.cmake)
set(generated "${PROJECT_BINARY_DIR}/generated")
optpipe_builtin_table("${generated}/families.c" families family behaviour_table ops/ops.h src/ops/families)
optpipe_builtin_table("${generated}/passes.c" passes pass optp_pass_def optpipe/pass.h src/passes)
optpipe_builtin_files("${generated}/pipelines.c" pipelines configs/pipelines)
optpipe_builtin_files("${generated}/targets.c" targets configs/targets)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|analysis)/[^/]*$")
file(GLOB generated_sources "${generated}/*.c")
add_library(optpipe_objects OBJECT ${library_sources} ${generated_sources})
# These loop over whole weights, and at -O2 GCC leaves loops of unknown length scalar.
set_source_files_properties(src/graph/elements.c src/ops/wide.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
target_include_directories(optpipe_objects PRIVATE include src)
target_include_directories(optpipe_objects SYSTEM PRIVATE ${CJSON_INCLUDE_DIRS} ${XXHASH_INCLUDE_DIRS})
target_compile_definitions(optpipe_objects PRIVATE OPTP_BUILTIN)

include(cmake/Join.cmake)

# For tests, which reach internal functions.
add_library(optpipe_internal STATIC joined.o)
set_target_properties(optpipe_internal PROPERTIES LINKER_LANGUAGE C)
target_include_directories(optpipe_internal INTERFACE include src)
target_include_directories(optpipe_internal SYSTEM INTERFACE ${CJSON_INCLUDE_DIRS})
target_link_libraries(optpipe_internal INTERFACE ${system_libraries})

add_library(optpipe_shared SHARED joined.o)
set_target_properties(optpipe_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# Its internal names are local, so that they cannot clash with a host's.
add_custom_command(OUTPUT optpipe.o COMMAND ${CMAKE_OBJCOPY} --localize-hidden joined.o optpipe.o
  DEPENDS joined.o)
add_library(optpipe_static STATIC optpipe.o)

set_target_properties(optpipe_shared PROPERTIES EXPORT_NAME optpipe)
set_target_properties(optpipe_static PROPERTIES EXPORT_NAME static)
add_library(optpipe::optpipe ALIAS optpipe_shared)
add_library(optpipe::static ALIAS optpipe_static)
foreach(library optpipe_shared optpipe_static)
  add_dependencies(${library} optpipe_internal) # or make would join the objects for each, at once
  set_target_properties(${library} PROPERTIES OUTPUT_NAME optpipe LINKER_LANGUAGE C)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
endforeach()

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(optpipe ${command_sources})
target_include_directories(optpipe SYSTEM PRIVATE ${CJSON_INCLUDE_DIRS})
target_link_libraries(optpipe PRIVATE optpipe_static ${CJSON_LINK_LIBRARIES})

# Plugins call the library that is linked into the command.
set_target_properties(optpipe PROPERTIES ENABLE_EXPORTS ON EXPORT_NAME command)

if(OPTPIPE_ANALYSIS)
  include(cmake/Analysis.cmake)
endif()

if(SKBUILD)
  include(cmake/Wheel.cmake)
elseif(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

if(OPTPIPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(OPTPIPE_FUZZ)
  # Tracing comparisons helps to get past a reader's checks, and would only slow the rest.
  target_compile_options(optpipe_objects PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  file(GLOB_RECURSE readers src/formats/*read*.c src/formats/text/parse*.c)
  set_source_files_properties(${readers} PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=trace-cmp)
endif()
if(OPTPIPE_TESTS OR OPTPIPE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
