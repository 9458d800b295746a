"""Spark with two executor processes on this machine, for tests and benchmarks. It listens on loopback only."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.sql import SparkSession


@contextmanager
def two_executors(folder: Path, executor_mb: int, settings: dict[str, str]) -> Iterator[SparkSession]:
    """Spark's workers write under its home, so it gets one in `folder` that links to the installed files."""
    home = folder / "home"
    home.mkdir()
    for name in "bin", "jars", "python":
        (home / name).symlink_to(Path(sys.modules["pyspark"].__path__[0], name))
    os.environ.update(
        SPARK_HOME=str(home),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="127.0.0.1",
        SPARK_LOCAL_DIRS=str(folder),
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON=sys.executable,
    )
    own = {
        "spark.master": f"local-cluster[2,1,{executor_mb}]",
        "spark.executor.memory": f"{executor_mb}m",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    session = SparkSession.builder.config(map={**own, **settings}).getOrCreate()
    try:
        # The driver is listed beside the executors.
        tracker, deadline = session.sparkContext.statusTracker(), time.monotonic() + 300
        while len(tracker.getExecutorInfos()) < 3:
            if time.monotonic() > deadline:
                raise TimeoutError(f"Spark's executors did not start. Their logs are in {home}/work")
            time.sleep(0.2)
        yield session
    finally:
        session.stop()
