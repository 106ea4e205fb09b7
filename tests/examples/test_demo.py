"""The comparison on skewed data, in a console that has no Greek letters."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def test_a_rare_class_on_a_windows_console(tmp_path):
    generator = np.random.default_rng(0)
    y = np.arange(300) < 18
    rows = generator.normal(size=(300, 2)) + 0.8 * y[:, None]
    table = [f"{u:.2f},{v:.2f},{'ν' if rare else 'common'}" for (u, v), rare in zip(rows, y, strict=True)]
    (tmp_path / "a.csv").write_text("\n".join(["u,v,label", *table]), encoding="utf-8")
    result = subprocess.run(
        [sys.executable, ROOT / "examples/compare_nu_svm_mpm.py", "a.csv", "--quick"],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "Agg", "PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    assert re.search(r"always the majority +300 +94\.0 +% +50\.0 %", result.stdout)
    low, high = map(float, re.search(r"(\S+) < nu <= (\S+)", result.stdout).groups())
    nu, balanced = map(float, re.search(r"nu=(\S+) +linear .*?% +(\S+) %", result.stdout).groups())
    assert low < nu <= high and balanced > 60
    assert all(line.startswith("Note on ") for line in result.stdout.splitlines() if line.startswith("Note"))
