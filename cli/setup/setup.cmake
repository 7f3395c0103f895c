icefence_requires(yaml-0.1)

# generated/xml_config.inc holds the files of xml_config/, so that setup needs none of them on disk.
file(GLOB_RECURSE xml_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/xml_config
     ${PROJECT_SOURCE_DIR}/xml_config/*.xml)
set(embedded "")
foreach(xml_file ${xml_files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
               ${PROJECT_SOURCE_DIR}/xml_config/${xml_file})
  file(READ ${PROJECT_SOURCE_DIR}/xml_config/${xml_file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND embedded "{\"${xml_file}\", \"${bytes}\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/xml_config.inc CONTENT "${embedded}" @ONLY)
