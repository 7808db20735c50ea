# What the Python wheel holds. A wheel cannot have links, so the library goes under its soname alone.
install(TARGETS optpipe RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
set_target_properties(optpipe_shared PROPERTIES VERSION 0)
install(TARGETS optpipe_shared LIBRARY DESTINATION optpipe NAMELINK_SKIP)
