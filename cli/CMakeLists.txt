file(GLOB sources CONFIGURE_DEPENDS *.c)
icefence_registry(commands "cmd_*.c")
add_executable(icefence_cli ${sources})
set_target_properties(icefence_cli PROPERTIES OUTPUT_NAME icefence)
target_link_libraries(icefence_cli PRIVATE icefence_internal)

pkg_check_modules(cli_microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.73)
target_link_libraries(icefence_cli PRIVATE PkgConfig::cli_microhttpd)
