# The tests link these too.
file(GLOB parts CONFIGURE_DEPENDS doctor/*.c setup/*.c)
add_library(icefence_setup STATIC ${parts})
target_link_libraries(icefence_setup PUBLIC icefence_gateway)
include(setup/setup.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.c)
icefence_registry(commands "cmd_*.c")
add_executable(icefence_cli ${sources})
set_target_properties(icefence_cli PROPERTIES OUTPUT_NAME icefence)
target_link_libraries(icefence_cli PRIVATE icefence_setup)
