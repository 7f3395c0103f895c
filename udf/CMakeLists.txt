add_library(icefence_functions STATIC
  fn_attach.c
  fn_changes.c
  fn_head.c
  fn_history.c
  fn_inspect.c
  fn_register.c
  fn_scan.c
  fn_url.c
  functions.c
  rowbinary.c
  shared_call.c)
target_link_libraries(icefence_functions PUBLIC icefence_internal)

add_executable(icefence-udf block.c evaluate.c main.c seats.c)
target_link_libraries(icefence-udf PRIVATE icefence_functions)
