# The parser is generated at configure time, so that linters find its header without a build.
icefence_requires(libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
set(orc_proto ${CMAKE_CURRENT_LIST_DIR}/orc_tail.proto)
set(orc_source ${PROJECT_BINARY_DIR}/generated/orc_tail.pb-c.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${orc_proto})
if(${orc_proto} IS_NEWER_THAN ${orc_source})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
  execute_process(COMMAND ${PROTOC_C} --c_out=${PROJECT_BINARY_DIR}/generated
                          --proto_path=${CMAKE_CURRENT_LIST_DIR} ${orc_proto}
                  COMMAND_ERROR_IS_FATAL ANY)
endif()
target_sources(icefence_objects PRIVATE ${orc_source})
