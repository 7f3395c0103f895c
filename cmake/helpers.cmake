# Writes generated/NAME.inc with one ENTRY(stem) line per file that matches PATTERN, so that adding
# a command, a SQL function or a set of config keys means adding one file.
function(icefence_registry name pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set(entries "")
  foreach(file ${files})
    get_filename_component(stem ${file} NAME_WE)
    string(APPEND entries "ENTRY(${stem})\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc CONTENT "${entries}")
endfunction()

# Links the library against pkg-config modules.
function(icefence_requires)
  foreach(module ${ARGN})
    string(MAKE_C_IDENTIFIER "pc_${module}" name)
    pkg_check_modules(${name} REQUIRED IMPORTED_TARGET GLOBAL ${module})
    target_link_libraries(icefence_deps INTERFACE PkgConfig::${name})
  endforeach()
endfunction()
