# icefence_server answers requests; program/ connects it to a socket and a command line.
option(ICEFENCE_POSTGRES "Give icefence-catalog its PostgreSQL store if libpq is found" ON)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET GLOBAL sqlite3>=3.24)
if(ICEFENCE_POSTGRES)
  pkg_check_modules(libpq IMPORTED_TARGET GLOBAL libpq)
endif()

add_library(icefence_server STATIC
  auth.c
  call.c
  commits.c
  edit/creation.c
  edit/document.c
  edit/document_parse.c
  edit/edit.c
  edit/identity.c
  edit/keyed.c
  edit/layout.c
  edit/lists.c
  edit/parts.c
  edit/schema_rules.c
  edit/snapshots.c
  edit/views.c
  idempotency.c
  log.c
  metrics.c
  names.c
  namespaces.c
  objects.c
  pending.c
  principals.c
  purge.c
  registered.c
  requirements.c
  routes.c
  server.c
  store/pool.c
  store/postgres.c
  store/sqlite.c
  store/store.c
  swap.c
  versions.c)
target_include_directories(icefence_server PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(icefence_server PUBLIC icefence_internal PRIVATE PkgConfig::sqlite)
if(ICEFENCE_POSTGRES AND libpq_FOUND)
  target_link_libraries(icefence_server PRIVATE PkgConfig::libpq)
  set_property(SOURCE store/postgres.c PROPERTY COMPILE_DEFINITIONS ICEFENCE_HAVE_LIBPQ)
else()
  message(STATUS "icefence-catalog is built without PostgreSQL")
endif()

add_executable(icefence-catalog
  program/http.c
  program/main.c
  program/options.c)
target_link_libraries(icefence-catalog PRIVATE icefence_server icefence_httpd)
install(TARGETS icefence-catalog)
