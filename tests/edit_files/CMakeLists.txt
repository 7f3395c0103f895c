add_executable(edit-files main.c)
target_link_libraries(edit-files PRIVATE icefence_internal)
