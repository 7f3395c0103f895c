add_executable(icefence-udf
  block.c
  fn_attach.c
  fn_changes.c
  fn_head.c
  fn_history.c
  fn_inspect.c
  fn_register.c
  fn_scan.c
  fn_url.c
  main.c
  rowbinary.c)
target_link_libraries(icefence-udf PRIVATE icefence_internal)
