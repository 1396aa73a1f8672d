import os
import subprocess
import sys
import tempfile
from pathlib import Path

KERNEL = "from matinee.kernels.jit import kernel\n\n@kernel\ndef twice(x):\n    return 2 * x\n"
RUN = """
import os, sys, numba, doubling
numba.njit(lambda: 0)()  # Finishes Numba's imports, which another account may not be able to read.
if sys.argv[1:] and os.getuid() == 0:
    os.setuid(65534)  # Root may write anywhere.
print(doubling.twice(2), sum(doubling.twice._cache_hits.values()), doubling.twice(0.5))
"""


def test_a_read_only_install_uses_what_was_compiled_and_compiles_the_rest():
    with tempfile.TemporaryDirectory() as name:  # Pytest's own folders are closed to other accounts.
        folder = Path(name)
        (folder / "doubling.py").write_text(KERNEL)
        env = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}

        def run(code, *arguments):
            command, nowhere = [sys.executable, "-c", code, *arguments], {"XDG_CACHE_HOME": os.devnull}
            return subprocess.check_output(command, cwd=folder, env=env | nowhere, text=True).split()

        assert run("import doubling; print(doubling.twice(1))") == ["2"]
        for one in (folder / "__pycache__", folder):
            one.chmod(0o555)
        assert run(RUN, "read-only") == ["4", "1", "1.0"]
