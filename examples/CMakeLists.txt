# Builds against an installed optpipe: cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(optpipe_examples LANGUAGES C)

option(STATIC "Link optpipe statically" OFF)
if(NOT TARGET optpipe::optpipe)
  find_package(optpipe REQUIRED)
endif()

foreach(example one_call runtime)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE $<IF:$<BOOL:${STATIC}>,optpipe::static,optpipe::optpipe>)
endforeach()
