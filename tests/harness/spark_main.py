"""The process behind `harness.spark`: one JSON statement in per line, one JSON answer out."""

import json
import os
import sys

from pyspark.sql import SparkSession


def main() -> None:
    # The JVM inherits our standard output and may print to it.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    session = SparkSession.builder.config(map=json.loads(sys.argv[1])).getOrCreate()
    for line in sys.stdin:
        try:
            answer = {"rows": [list(row) for row in session.sql(json.loads(line)).collect()]}
        except Exception as failure:
            answer = {"error": str(failure)[:4000]}
        print(json.dumps(answer, default=str), file=answers, flush=True)


if __name__ == "__main__":
    main()
