"""Real peers, fault injectors and drivers for the end-to-end tests and the benchmarks.

tests/conftest.py turns them into fixtures. The modules:

peers, catalog, storage, stores, tables  real servers, their clients, and sample tables
host, gateway, worker                    drivers for the command line, the service and a worker
clickhouse, listening                    engines
duckdb, readers, spark, flink            other readers and writers
differential, lake_*                     random tables, and their comparison with Spark
web, faults, scripted                    the HTTP server with rules, the proxy, the scripted catalog
hosted, behind                           proxies that act like the hosted catalogs
clouds, isolation                        mocks of identity services; the guard against real ones
install, process, sanitizers             the cache, child processes, ports, waiting, reports
"""

from harness import isolation

isolation.install()
