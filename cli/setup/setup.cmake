icefence_requires(yaml-0.1)

# generated/xml_config.inc holds the files of xml_config/, so that setup needs none of them on disk.
file(GLOB_RECURSE drops CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/xml_config
     ${PROJECT_SOURCE_DIR}/xml_config/*.xml)
set(embedded "")
foreach(drop ${drops})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
               ${PROJECT_SOURCE_DIR}/xml_config/${drop})
  file(READ ${PROJECT_SOURCE_DIR}/xml_config/${drop} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND embedded "{\"${drop}\", \"${bytes}\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/xml_config.inc CONTENT "${embedded}" @ONLY)
