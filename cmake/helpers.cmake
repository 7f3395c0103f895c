# Links the library against pkg-config modules.
function(icefence_requires)
  foreach(module ${ARGN})
    string(MAKE_C_IDENTIFIER "pc_${module}" name)
    pkg_check_modules(${name} REQUIRED IMPORTED_TARGET GLOBAL ${module})
    target_link_libraries(icefence_deps INTERFACE PkgConfig::${name})
  endforeach()
endfunction()
