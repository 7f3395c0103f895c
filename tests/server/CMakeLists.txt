pkg_check_modules(criterion REQUIRED IMPORTED_TARGET GLOBAL criterion)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(server-tests ${sources} ../unit/support.c
                            ${PROJECT_SOURCE_DIR}/server/program/options.c)
target_include_directories(server-tests PRIVATE ../unit)
target_compile_options(server-tests PRIVATE -Wno-missing-prototypes -Wno-shadow)
target_link_libraries(server-tests PRIVATE icefence_server icefence_httpd PkgConfig::criterion)
# Criterion finds its tests in sections that nothing refers to.
target_link_options(server-tests PRIVATE LINKER:--no-gc-sections)
set_target_properties(server-tests PROPERTIES C_VISIBILITY_PRESET default)
add_test(NAME server COMMAND server-tests --timeout 120)
