# The listener and the byte cache, over real sockets and threads.
pkg_check_modules(criterion REQUIRED IMPORTED_TARGET GLOBAL criterion)
add_executable(serving-tests byte_cache_test.c httpd_test.c shared_miss_test.c sockets.c
                             ../unit/support.c)
target_include_directories(serving-tests PRIVATE ../unit)
target_compile_options(serving-tests PRIVATE -Wno-missing-prototypes -Wno-shadow)
target_link_libraries(serving-tests PRIVATE icefence_gateway PkgConfig::criterion)
# Criterion finds its tests in sections that nothing refers to.
target_link_options(serving-tests PRIVATE LINKER:--no-gc-sections)
set_target_properties(serving-tests PROPERTIES C_VISIBILITY_PRESET default)
add_test(NAME serving COMMAND serving-tests --timeout 120)

add_executable(serving-races races.c)
target_link_libraries(serving-races PRIVATE icefence_gateway)
add_test(NAME serving-races COMMAND serving-races ${CMAKE_CURRENT_BINARY_DIR}/races)
