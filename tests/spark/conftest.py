import polars as pl
import pytest
from support import program, real

import matinee

QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # On jobs this small, compiling would be most of the work.
CONF = {
    "spark.driver.extraJavaOptions": QUICK_JAVA,
    "spark.executor.extraJavaOptions": QUICK_JAVA,
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.adaptive.enabled": "false",
    "spark.locality.wait": "0",
}


@pytest.fixture(scope="session")
def spark():
    """Two executor processes, on loopback."""
    pytest.importorskip("pyspark")
    program("java")
    with matinee.spark.session("local-cluster[2,1,1024]", CONF) as session:
        yield session


@pytest.fixture(scope="session")
def spread(spark, tmp_path_factory):
    """Hand a Polars frame to Spark, as two files."""

    def write(frame):
        folder = tmp_path_factory.mktemp("log")
        for at, part in enumerate(frame.iter_slices(-(-len(frame) // 2))):
            part.write_parquet(folder / f"part-{at}.parquet")
        return spark.read.parquet(str(folder))

    return write


@pytest.fixture(scope="session")
def movies():
    """In the order of time, so that users span files and batches."""
    return pl.read_csv(real("ml-latest-small/ratings.csv")).sort("timestamp")
