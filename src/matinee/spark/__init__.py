"""Training and scoring where the log is: on a Spark cluster, with the same models and kernels as on one machine.

The log is cut into shards of whole users. Whatever an item needs is a sum over users, so each shard works out its
part and the parts are added up. The driver holds only what is sized by the catalog.
"""

from importlib.util import find_spec

from matinee.errors import MatineeError

if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):  # PySpark passes no Arrow batches without pandas.
    raise MatineeError('Spark needs its extra: in a clone of Matinee, run pip install ".[spark]"')

from matinee.spark.scoring import export, recommend_all
from matinee.spark.sessions import session
from matinee.spark.training import fit

__all__ = ["export", "fit", "recommend_all", "session"]
