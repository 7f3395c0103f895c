"""Real peers, fault injectors and drivers for the end-to-end tests and the benchmarks.

docs/testing.md lists the modules; tests/conftest.py turns them into fixtures.
"""

import os

# Without keys, AWS clients would ask the cloud metadata address. Children inherit this.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
