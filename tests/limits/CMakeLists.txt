pkg_check_modules(criterion REQUIRED IMPORTED_TARGET GLOBAL criterion)
file(GLOB sources CONFIGURE_DEPENDS *.c)
set(parts_of_programs cli/output.c server/program/http.c server/program/options.c udf/block.c
                      udf/fn_register.c udf/rowbinary.c)
list(TRANSFORM parts_of_programs PREPEND ${PROJECT_SOURCE_DIR}/)
add_executable(limit-tests ${sources} ${parts_of_programs} ../unit/support.c
                           ../unit/datafile/fixtures.c)
target_include_directories(limit-tests PRIVATE ../unit ${PROJECT_SOURCE_DIR})
target_compile_options(limit-tests PRIVATE -Wno-missing-prototypes -Wno-shadow)
target_link_libraries(limit-tests PRIVATE icefence_server PkgConfig::criterion
                                          icefence_setup PkgConfig::sqlite)
# Criterion finds its tests in sections that nothing refers to.
target_link_options(limit-tests PRIVATE LINKER:--no-gc-sections)
set_target_properties(limit-tests PROPERTIES C_VISIBILITY_PRESET default)

add_test(NAME limits COMMAND limit-tests --timeout 300 --filter "quick/*")
# Runs only with `ctest -C long`.
add_test(NAME limits-long CONFIGURATIONS long COMMAND limit-tests --jobs 1 --filter "heavy/*")
set_tests_properties(limits-long PROPERTIES LABELS long)
