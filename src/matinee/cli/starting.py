"""Starting quickly."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec


def put_off_numpy_tools() -> None:
    """SciPy imports every name in NumPy, and so its Fortran wrapper and test tools. Have those load when first used."""
    import numpy as np

    for name in ("f2py", "testing"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)
