import os
import shutil
import subprocess
import sys
from pathlib import Path

import dualsets as ds

FIT = """
import dualsets as ds
assert ".zip" in ds.__file__
print(ds.KernelSGDClassifier(kernel="linear").fit([[-1], [1]], [0, 1]).predict([[-2], [2]]))
"""


def test_the_loop_compiles_from_an_archive(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ds.__file__).parent, tmp_path / "source" / "dualsets", ignore=ignored)
    archive = shutil.make_archive(tmp_path / "package", "zip", tmp_path / "source")
    output = subprocess.check_output(
        [sys.executable, "-W", "error", "-c", FIT], cwd=tmp_path, env=os.environ | {"PYTHONPATH": archive}
    )
    assert output.strip() == b"[0 1]"
