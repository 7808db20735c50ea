# Constructors and linker sections are dropped from static archives, so the tables of what is built
# in are generated from the names of the files.

# Defines `const TYPE *const builtin_TABLE[]`, ending in NULL, over builtin_KIND_<file name>.
function(optpipe_builtin_table output table kind type header folder)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.c")
  set(declarations "")
  set(entries "")
  foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WE)
    string(APPEND declarations "extern const ${type} builtin_${kind}_${name};\n")
    string(APPEND entries "    &builtin_${kind}_${name},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" CONTENT "#include \"${header}\"\n${declarations}\
const ${type} *const builtin_${table}[] = {\n${entries}    NULL};\n" @ONLY)
endfunction()

# Defines `const builtin_file builtin_TABLE[]`, ending in a NULL name, over a folder's JSON files.
function(optpipe_builtin_files output table folder)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.json")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WE)
    file(READ "${file}" hex HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" escaped "${hex}")
    string(APPEND entries "    {\"${name}\", \"${escaped}\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" CONTENT "#include \"builtins/builtins.h\"\n\
const builtin_file builtin_${table}[] = {\n${entries}    {NULL, NULL}};\n" @ONLY)
endfunction()
