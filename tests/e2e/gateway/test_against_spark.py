"""R8 through the gateway: both forms give Spark's rows, or refuse for a true cause."""

import re

import pytest

from harness import install
from harness.clickhouse import QueryError
from harness.differential import Lake, reads_of
from harness.front import OLD_CHDB
from harness.gateway import Gateway

ENGINES = {
    "newest": lambda host: host.clickhouse(),
    "listening": lambda host: host.listening_clickhouse(),
    "25.8": lambda host: host.clickhouse(python=install.python_with(OLD_CHDB), profile=False),
}
# Older readers also lack far dates and deletion vectors, which many of the tables have.
LEAST_ANSWERED = {"newest": 0.75, "listening": 0.6, "25.8": 0.08}


def without_new_constants(reads):
    """25.8 cannot parse a subnormal number, and takes a date before 1970 for 1970-01-01."""
    unwritable = re.compile(r"WHERE .*(e-324|'(0|1[0-8]|19[0-6])\d+-\d\d-\d\d')")
    return lambda table: (read for read in reads(table) if not unwritable.search(read.source))


@pytest.mark.parametrize(
    "seeds", [24, pytest.param(540, marks=[pytest.mark.slow, pytest.mark.timeout(3600)])]
)
@pytest.mark.parametrize("version", ENGINES)
def test_no_answer_is_wrong(tmp_path, version, seeds):
    with Lake(tmp_path, range(seeds)) as lake:
        for table in lake.tables:
            if re.search("'(date|timestamp|uuid)", str(table.record["metadata"]["schemas"])):
                table.record["features"].append("narrow types")
        gateway = Gateway(lake.host)
        engine = ENGINES[version](lake.host)
        engine.query(gateway.database_sql("gateway"))
        keys = f"'{gateway.access_key}', '{gateway.secret_key}'"
        forms = {
            "url": reads_of(lambda name: f"icebergS3(iceberg_url('{name}'), {keys})"),
            "database": reads_of(lambda name: f"gateway.`{name}`"),
        }
        if version == "25.8":
            forms = {form: without_new_constants(reads) for form, reads in forms.items()}
        verdict = lake.compare(engine, forms)
        print(verdict)
        assert not verdict.faults
        for form, asked in verdict.asked.items():
            assert verdict.answered[form] >= LEAST_ANSWERED[version] * asked, form
        for table in lake.tables:
            try:
                count = engine.value(f"SELECT count() FROM gateway.`{table.name}`")
            except QueryError:
                engine.refusal(f"SELECT count() FROM gateway.`{table.name}`")
            else:
                assert count == len(table.record["rows"]["main"]), table.name
