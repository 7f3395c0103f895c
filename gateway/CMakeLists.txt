file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(icefence_gateway STATIC ${sources})
target_link_libraries(icefence_gateway PUBLIC icefence_httpd)
