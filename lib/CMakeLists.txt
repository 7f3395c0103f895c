add_library(icefence_deps INTERFACE)
target_include_directories(icefence_deps INTERFACE
  ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/shim
  ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(icefence_deps INTERFACE Threads::Threads m
                      $<LINK_ONLY:simdjson::simdjson>)

set(ICEFENCE_ASSERTIONS ${ICEFENCE_TESTS})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/build_options.h
     CONTENT "#cmakedefine01 ICEFENCE_ASSERTIONS\n")

add_library(icefence_objects OBJECT
  api/handle.c
  api/open.c
  api/read.c
  api/write.c
  auth/aws_metadata.c
  auth/aws_profile.c
  auth/aws_sts.c
  auth/azure.c
  auth/cloud.c
  auth/credentials.c
  auth/fixed.c
  auth/google.c
  auth/google_federation.c
  auth/oauth.c
  auth/search.c
  auth/send.c
  auth/sigv4.c
  base/arena.c
  base/assert.c
  base/buf.c
  base/cache.c
  base/clock.c
  base/codec.c
  base/deploy.c
  base/digest.c
  base/draft.c
  base/error.c
  base/file.c
  base/gzip.c
  base/map.c
  base/options.c
  base/os_native.c
  base/pairs.c
  base/parallel.c
  base/random.c
  base/stream.c
  base/text.c
  base/trace.c
  base/url.c
  base/xml.c
  clickhouse/clickhouse_keys.c
  clickhouse/column_list.c
  clickhouse/ddl.c
  clickhouse/expression.c
  clickhouse/faults.c
  clickhouse/file_reader.c
  clickhouse/manifest_facts.c
  clickhouse/path_lookup.c
  clickhouse/pinned.c
  clickhouse/server.c
  clickhouse/sql.c
  clickhouse/statement.c
  clickhouse/types.c
  commit/ancestry.c
  commit/attempt.c
  commit/base.c
  commit/commit_keys.c
  commit/creation.c
  commit/deletion_notice.c
  commit/evidence.c
  commit/journal.c
  commit/machine.c
  commit/merge.c
  commit/metadata_commit.c
  commit/outputs.c
  commit/overwrite.c
  commit/pace.c
  commit/path_index.c
  commit/producer.c
  commit/protocol.c
  commit/recover.c
  commit/removal.c
  commit/request.c
  commit/rewrite.c
  commit/snapshot_commit.c
  commit/snapshot_request.c
  commit/staging.c
  commit/summary.c
  commit/turn.c
  commit/validation.c
  config/config.c
  config/ini.c
  config/gateway_keys.c
  config/serve_keys.c
  config/value.c
  datafile/arrow_schema.c
  datafile/footer.c
  datafile/metrics_mode.c
  datafile/orc_footer.c
  datafile/orc_stats.c
  datafile/parquet_footer.c
  datafile/parquet_schema.c
  datafile/parquet_stats.c
  datafile/parquet_writers.c
  datafile/thrift.c
  datafile/type_fit.c
  follow/append.c
  follow/attach.c
  follow/config.c
  follow/cursor.c
  follow/drift.c
  follow/drop_table.c
  follow/follow.c
  follow/follow_keys.c
  follow/ledger.c
  follow/pace.c
  follow/refresh.c
  follow/table_polls.c
  iceberg/definition.c
  iceberg/filter.c
  iceberg/filter_time.c
  iceberg/filter_tokens.c
  iceberg/layout_text.c
  iceberg/manifest/avro_decode.c
  iceberg/manifest/avro_file.c
  iceberg/manifest/avro_schema.c
  iceberg/manifest/manifest.c
  iceberg/manifest/manifest_fields.c
  iceberg/manifest/manifest_list.c
  iceberg/manifest/manifest_partition.c
  iceberg/manifest/manifest_read.c
  iceberg/manifest/manifest_write.c
  iceberg/metadata.c
  iceberg/name_mapping.c
  iceberg/partition_spec.c
  iceberg/schema.c
  iceberg/snapshot_log.c
  iceberg/sort_order.c
  iceberg/transform.c
  iceberg/value.c
  iceberg/value_text.c
  ingest/admit.c
  ingest/append.c
  ingest/batch_files.c
  ingest/batch_id.c
  ingest/create.c
  ingest/file_binder.c
  ingest/file_binding.c
  ingest/file_partition.c
  ingest/group_commit.c
  ingest/ingest.c
  ingest/inspect.c
  ingest/owned.c
  ingest/pattern.c
  ingest/pending_deletions.c
  ingest/schema_inference.c
  json/build.c
  json/parse.c
  json/read.c
  json/state_file.c
  json/write.c
  net/handle_pool.c
  manage/alter.c
  manage/alter_report.c
  manage/change.c
  manage/columns.c
  manage/create.c
  manage/properties.c
  manage/publish.c
  manage/refs.c
  manage/unpublished.c
  net/http.c
  net/http_curl.c
  plan/attach.c
  plan/changes.c
  plan/changes_gateway.c
  plan/changes_options.c
  plan/changes_pinned.c
  plan/changes_range.c
  plan/delete_index.c
  plan/deletion_vectors.c
  plan/examine.c
  plan/file_columns.c
  plan/file_deletes.c
  plan/file_layout.c
  plan/file_list.c
  plan/file_plan.c
  plan/inventory.c
  plan/plan_keys.c
  plan/prune.c
  plan/scan.c
  plan/scan_cost.c
  plan/table_files.c
  rest/catalog.c
  rest/catalog_config.c
  rest/rest_keys.c
  rest/routes.c
  rest/table_ref.c
  rest/table_reply.c
  rest/transport.c
  rest/vending.c
  rest/walk.c
  storage/gcs.c
  storage/local.c
  storage/location.c
  storage/properties.c
  storage/s3.c
  storage/s3_list.c
  storage/s3_range.c
  storage/s3_request.c
  storage/storage.c
  storage/storage_keys.c
  table/client.c
  table/footer_fetch.c
  table/gateway_client.c
  table/gateway_pin.c
  table/head.c
  table/history.c
  table/load.c
  table/manifest_io.c
  table/mark.c
  table/mark_file.c
  table/monotonic.c
  table/names.c
  table/reachable.c
  table/read_keys.c
  table/resolve.c
  table/verify.c
  upkeep/expire.c
  upkeep/expire_files.c
  upkeep/expire_policy.c
  upkeep/gc.c
  upkeep/gc_record.c
  upkeep/neighbours_catalog.c
  upkeep/neighbours_folder.c
  upkeep/upkeep.c
  upkeep/upkeep_delete.c
  upkeep/upkeep_keys.c)
target_link_libraries(icefence_objects PUBLIC icefence_deps)

icefence_requires(libcurl>=7.80 libcrypto libdeflate libxxhash expat libzstd snappy liblz4
                  libmurmurhash)
include(datafile/orc.cmake)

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
