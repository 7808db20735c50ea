# joined.o: the one object that every form of the library is made from.
set(join ${CMAKE_LINKER} -r)

if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_BUILD_TYPE STREQUAL Release)
  # Code that runs for each node calls many small functions in other files. Inlining those anywhere
  # else, or padding the code, would make the library larger and no faster.
  set(for_each_node ${library_sources})
  list(FILTER for_each_node INCLUDE REGEX "/src/(base|graph|infer|rewrite|passes|pipeline|target|formats/onnx)/")
  set_property(SOURCE ${for_each_node} APPEND PROPERTY COMPILE_OPTIONS -flto)
  target_compile_options(optpipe_objects PRIVATE -fno-align-functions -fno-align-jumps)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
  set(join ${CMAKE_C_COMPILER} ${flags} -r -nostdlib -flto=auto -flinker-output=nolto-rel)

  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # GCC would clear small records with `rep stos`, whose start-up takes a tenth of a whole run.
    target_compile_options(optpipe_objects PRIVATE -mstringop-strategy=libcall)
  endif()
endif()

add_custom_command(OUTPUT joined.o COMMAND ${join} -o joined.o $<TARGET_OBJECTS:optpipe_objects>
  DEPENDS optpipe_objects $<TARGET_OBJECTS:optpipe_objects> COMMAND_EXPAND_LISTS)
