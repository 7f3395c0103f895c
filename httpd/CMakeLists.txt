pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.73)
add_library(icefence_httpd STATIC address.c connections.c exchange.c httpd.c)
target_include_directories(icefence_httpd PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(icefence_httpd PUBLIC icefence_internal PRIVATE PkgConfig::microhttpd)
