add_executable(manifest-copy main.c)
target_link_libraries(manifest-copy PRIVATE icefence_internal)
