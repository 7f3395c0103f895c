# Run while installing: makes the man pages from the programs' own --help, so they cannot drift.
# The caller sets `programs` (their folder), `version` and `man_folder`.
find_program(help2man help2man)
if(NOT help2man)
  message(STATUS "help2man is missing, so no man pages are installed")
  return()
endif()

cmake_path(ABSOLUTE_PATH man_folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
function(install_page page program help_words summary see_also)
  set(scratch "${programs}/../man")
  file(WRITE "${scratch}/extra" "[name]\n${page} \\- ${summary}\n[see also]\n${see_also}\n")
  execute_process(
    COMMAND ${help2man} --no-info --version-string=${version} "--source=icefence ${version}"
            "--help-option=${help_words}" "--include=${scratch}/extra" "${programs}/${program}"
    COMMAND gzip -9n
    OUTPUT_FILE "${scratch}/${page}.1.gz" COMMAND_ERROR_IS_FATAL ANY)
  file(INSTALL "${scratch}/${page}.1.gz" DESTINATION "${man_folder}/man1")
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

execute_process(COMMAND "${programs}/icefence" --help OUTPUT_VARIABLE overview
                COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE ";" "," overview "${overview}")
string(REGEX MATCHALL "\n  [a-z]+ +[^\n]+" commands "${overview}")
set(pages "")
foreach(line ${commands})
  string(REGEX MATCH "([a-z]+) +(.+)" _ "${line}")
  string(APPEND pages "icefence-${CMAKE_MATCH_1}(1), ")
  install_page(icefence-${CMAKE_MATCH_1} icefence "${CMAKE_MATCH_1} --help" "${CMAKE_MATCH_2}"
               "icefence(1)")
endforeach()
install_page(icefence icefence --help "Verified Iceberg reads and commits for ClickHouse"
             "${pages}icefence-catalog(1), icefence-udf(1)")
install_page(icefence-catalog icefence-catalog --help "An Iceberg REST catalog" "icefence(1)")
install_page(icefence-udf icefence-udf --help "The worker of icefence's SQL functions" "icefence(1)")
