# A library, since the tests link it too.
add_library(icefence_setup STATIC
  doctor/catalog.c
  doctor/clickhouse.c
  doctor/doctor.c
  doctor/table.c
  host_jobs.c
  setup/config_file.c
  setup/formats.c
  setup/import.c
  setup/service.c
  setup/setup.c
  setup/start.c
  setup/xml_files.c)
target_link_libraries(icefence_setup PUBLIC icefence_gateway)
include(setup/setup.cmake)

add_executable(icefence_cli
  arguments.c
  batches.c
  cache_leftovers.c
  cmd_alter.c
  cmd_attach.c
  cmd_changes.c
  cmd_compact.c
  cmd_create.c
  cmd_ddl.c
  cmd_delete.c
  cmd_doctor.c
  cmd_expire.c
  cmd_export.c
  cmd_fence.c
  cmd_files.c
  cmd_follow.c
  cmd_gc.c
  cmd_head.c
  cmd_history.c
  cmd_ingest.c
  cmd_leftovers.c
  cmd_partitions.c
  cmd_publish.c
  cmd_recover.c
  cmd_ref.c
  cmd_register.c
  cmd_rollback.c
  cmd_serve.c
  cmd_setup.c
  cmd_status.c
  cmd_tables.c
  duration.c
  inventory.c
  lines.c
  main.c
  output.c
  report.c
  rewrites.c
  service.c)
set_target_properties(icefence_cli PROPERTIES OUTPUT_NAME icefence)
target_link_libraries(icefence_cli PRIVATE icefence_setup)
