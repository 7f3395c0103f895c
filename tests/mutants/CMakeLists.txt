# run.py writes a broken copy of one source file here. Its object defines all that the original
# does, so the linker takes it in place of the library's.
set(mutant ${PROJECT_BINARY_DIR}/generated/mutant.c)
if(NOT EXISTS ${mutant})
  file(WRITE ${mutant} "")
endif()
set_source_files_properties(${mutant} PROPERTIES COMPILE_OPTIONS "-w;-O0")

add_executable(mutant-sim EXCLUDE_FROM_ALL ${mutant})
target_link_libraries(mutant-sim PRIVATE sim_objects)

add_executable(mutant-unit EXCLUDE_FROM_ALL ${mutant} ../unit/support.c
               ../unit/clickhouse/sql_test.c)
target_include_directories(mutant-unit PRIVATE ../unit)
target_compile_options(mutant-unit PRIVATE -w)
pkg_check_modules(mutant_criterion REQUIRED IMPORTED_TARGET criterion)
target_link_libraries(mutant-unit PRIVATE icefence_internal PkgConfig::mutant_criterion)
target_link_options(mutant-unit PRIVATE LINKER:--no-gc-sections)
set_target_properties(mutant-unit PROPERTIES C_VISIBILITY_PRESET default)

# mutant/ serves as ICEFENCE_BUILD: a broken icefence beside the other programs as they are.
set(mutant_bin ${PROJECT_BINARY_DIR}/mutant/bin)
add_executable(mutant-cli EXCLUDE_FROM_ALL ${mutant} $<TARGET_OBJECTS:icefence_cli>)
target_link_libraries(mutant-cli PRIVATE icefence_setup)
set_target_properties(mutant-cli PROPERTIES OUTPUT_NAME icefence
                                            RUNTIME_OUTPUT_DIRECTORY ${mutant_bin})
file(MAKE_DIRECTORY ${mutant_bin})
foreach(program icefence-catalog icefence-udf)
  file(CREATE_LINK ../../bin/${program} ${mutant_bin}/${program} SYMBOLIC)
endforeach()
