"""Training and scoring where the log is: on a Spark cluster, with the same models and kernels as on one machine.

The log is cut into shards of whole users. Whatever an item needs is a sum over users, so each shard works out its
part and the parts are added up. The driver holds only what is sized by the catalog.
"""

from matinee.errors import MatineeError

try:
    import pandas  # noqa: F401  PySpark passes no Arrow batches without it.
    import pyarrow  # noqa: F401
    import pyspark  # noqa: F401
except ImportError as error:
    raise MatineeError(f'Spark needs {error.name}: in a clone of Matinee, run pip install ".[spark]"') from None

from matinee.spark.scoring import export, recommend_all
from matinee.spark.sessions import session
from matinee.spark.training import fit

__all__ = ["export", "fit", "recommend_all", "session"]
