"""Starting Spark, and turning its failures into one line."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException, PySparkRuntimeError
from pyspark.sql import SparkSession

from matinee.errors import MatineeError
from matinee.words import first_line

JAVA = "Spark needs Java 17 or later: install it, as with apt install openjdk-17-jre-headless, or set JAVA_HOME"
LOOPBACK = "127.0.0.1"
ON_THIS_MACHINE = {
    "spark.driver.host": LOOPBACK,
    "spark.driver.bindAddress": LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
}


def session(master: str | None = None, conf: Mapping[str, str] | None = None) -> SparkSession:
    """The session on `master`, or the one that `spark-submit` set up.

    A local master runs this Python and listens on loopback only, since Spark's ports ask for no password.
    """
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if master is None and not is_submitted:
        raise MatineeError("name the cluster with --master, such as spark://HOST:7077, yarn or 'local[*]'")
    home = os.environ.get("JAVA_HOME")
    if not is_submitted and not shutil.which(Path(home, "bin", "java") if home else "java"):
        raise MatineeError(JAVA)
    settings = {} if master is None else {"spark.master": master}
    if master is not None and master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", LOOPBACK)
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings |= ON_THIS_MACHINE
    try:
        with plain_errors():
            return SparkSession.builder.appName("matinee").config(map={**settings, **(conf or {})}).getOrCreate()
    except PySparkRuntimeError as error:
        raise MatineeError(f"Spark did not start, for the reason above. {JAVA}") from error


@contextmanager
def configured(spark: SparkSession, settings: Mapping[str, str]) -> Iterator[None]:
    """An RDD that is made of a DataFrame meanwhile keeps these settings, and the session does not."""
    earlier = {name: spark.conf.get(name, None) for name in settings}
    try:
        for name, value in settings.items():
            spark.conf.set(name, value)
        yield
    finally:
        for name, was in earlier.items():
            if was is None:
                spark.conf.unset(name)
            else:
                spark.conf.set(name, was)


@contextmanager
def plain_errors() -> Iterator[None]:
    """What an executor raised reaches the driver as text within a Java stack trace, from which this takes it."""
    try:
        yield
    except AnalysisException as error:
        if error.getCondition() == "PATH_ALREADY_EXISTS":
            path = (error.getMessageParameters() or {}).get("outputPath")
            raise MatineeError(f"{path} exists, and would be deleted whole; name a new folder") from error
        raise MatineeError(f"Spark: {first_line(error)}") from error
    except PySparkRuntimeError:
        raise
    except (Py4JJavaError, PySparkException) as error:
        text = str(error)
        if ours := re.search(r"^matinee\.[\w.]+Error: (.*)", text, re.MULTILINE):
            raise MatineeError(ours[1]) from error
        if missing := re.search(r"No module named '(\w+)", text):
            fix = "install Matinee, its spark extra and any outside model in the Python that PYSPARK_PYTHON names"
            raise MatineeError(f"the executors lack {missing[1]}; {fix}") from error
        if raised := re.search(r"^[\w.]+(Error|Exception): .+", text.partition("Traceback")[2], re.MULTILINE):
            raise MatineeError(f"an executor failed with {raised[0]}") from error
        if isinstance(error, Py4JJavaError):
            text = error.java_exception.toString()
        raise MatineeError(f"Spark failed: {text.strip().splitlines()[0]}") from error
