"""Real peers, fault injectors and drivers for the end-to-end tests and the benchmarks.

docs/testing.md lists the modules; tests/conftest.py turns them into fixtures.
"""

from harness import isolation

isolation.install()
