cmake_minimum_required(VERSION 3.20)
project(icefence VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Verified Iceberg reads and exactly-once commits for ClickHouse")

option(ICEFENCE_TESTS "Build the unit tests (needs Criterion)" OFF)
option(ICEFENCE_WERROR "Treat compiler warnings as errors" ON)
set(ICEFENCE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/helpers.cmake)

add_subdirectory(shim)
add_subdirectory(lib)
add_subdirectory(httpd)
add_subdirectory(gateway)
add_subdirectory(udf)
add_subdirectory(cli)
add_subdirectory(server)
include(cmake/install.cmake)

if(ICEFENCE_TESTS)
  enable_testing()
  file(GLOB test_lists CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
  foreach(test_list ${test_lists})
    get_filename_component(folder ${test_list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endif()
