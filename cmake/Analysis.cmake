# liboptpipe-analysis: all that uses igraph. Like a plugin, it calls whichever liboptpipe its host
# has, so it does not link one.
pkg_check_modules(IGRAPH igraph>=0.10)
if(NOT IGRAPH_FOUND)
  message(FATAL_ERROR "igraph is missing: install libigraph-dev, or pass -DOPTPIPE_ANALYSIS=OFF")
endif()
find_package(Threads REQUIRED)

file(GLOB analysis_sources CONFIGURE_DEPENDS src/analysis/*.c)
add_library(optpipe_analysis SHARED ${analysis_sources})
add_library(optpipe::analysis ALIAS optpipe_analysis)
set_target_properties(optpipe_analysis PROPERTIES OUTPUT_NAME optpipe-analysis EXPORT_NAME analysis
  VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(optpipe_analysis PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(optpipe_analysis SYSTEM PRIVATE ${IGRAPH_INCLUDE_DIRS})
target_link_libraries(optpipe_analysis PRIVATE ${IGRAPH_LINK_LIBRARIES} Threads::Threads m)

# The command opens it when a subcommand needs it, and finds it by its own run path.
add_dependencies(optpipe optpipe_analysis)
set_source_files_properties(src/cli/analysis.c PROPERTIES
  COMPILE_DEFINITIONS ANALYSIS_LIBRARY="$<TARGET_SONAME_FILE_NAME:optpipe_analysis>")
# One path serves before and after installing: CMake would pad a shorter one with empty entries,
# which stand for the current folder.
set_target_properties(optpipe PROPERTIES INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
if(OPTPIPE_SANITIZE)
  # A sanitizer calls dlopen on the command's behalf, and only the older kind of path carries over.
  target_link_options(optpipe PRIVATE LINKER:--disable-new-dtags)
endif()
