file(GLOB sources CONFIGURE_DEPENDS *.c)
icefence_registry(functions "fn_*.c")
add_executable(icefence-udf ${sources})
target_link_libraries(icefence-udf PRIVATE icefence_internal)
