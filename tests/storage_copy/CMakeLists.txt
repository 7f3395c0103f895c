add_executable(storage-copy main.c)
target_link_libraries(storage-copy PRIVATE icefence_internal)
