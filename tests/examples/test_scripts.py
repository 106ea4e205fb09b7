"""Every example runs as a script, and every benchmark at least starts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def scripts(folder):
    return sorted((ROOT / folder).glob("[!_]*.py"))


def run(script, *arguments, folder):
    environment = os.environ | {"MPLBACKEND": "Agg", "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
    command = [sys.executable, script, *arguments]
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=200
    )
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr
    return result.stdout


@pytest.mark.parametrize("script", scripts("examples"), ids=lambda path: path.stem)
def test_example(script, tmp_path):
    output = run(script, "--quick", folder=tmp_path)
    figures = list(tmp_path.glob("figures/*.png"))
    assert figures
    assert all(figure.name in output for figure in figures)


START_EACH = """
import runpy, sys
from contextlib import suppress
from pathlib import Path

for script in sys.argv[1:]:
    sys.argv, sys.path[0] = [script, "--help"], str(Path(script).parent)
    with suppress(SystemExit):
        runpy.run_path(script, run_name="__main__")
"""


def test_benchmarks_start(tmp_path):
    output = run("-c", START_EACH, *scripts("benchmarks"), folder=tmp_path)
    for script in scripts("benchmarks"):
        assert f"usage: {script.name}" in output
