add_library(icefence_deps INTERFACE)
target_include_directories(icefence_deps INTERFACE
  ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/shim
  ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(icefence_deps INTERFACE Threads::Threads m
                      $<LINK_ONLY:simdjson::simdjson>)

set(ICEFENCE_ASSERTIONS ${ICEFENCE_TESTS})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/build_options.h
     CONTENT "#cmakedefine01 ICEFENCE_ASSERTIONS\n")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(icefence_objects OBJECT ${sources})
target_link_libraries(icefence_objects PUBLIC icefence_deps)
icefence_registry(config_keys "*/*_keys.c")

# Each folder names the libraries that it needs.
file(GLOB requirements CONFIGURE_DEPENDS */*.cmake */*/*.cmake)
foreach(requirement ${requirements})
  include(${requirement})
endforeach()

set(objects $<TARGET_OBJECTS:icefence_objects> $<TARGET_OBJECTS:icefence_shim>)
add_library(icefence_internal STATIC ${objects})
target_link_libraries(icefence_internal PUBLIC icefence_deps)
set_target_properties(icefence_internal PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(icefence_internal INTERFACE stdc++)

add_library(icefence SHARED ${objects})
target_link_libraries(icefence PRIVATE icefence_deps)
target_link_options(icefence PRIVATE LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
set_target_properties(icefence PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINKER_LANGUAGE CXX)
