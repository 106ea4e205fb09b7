"""The disk cache of compiled loops, running without the compiler, and Ctrl-C while compiling."""

import errno
import importlib
import sys
import threading

import numpy as np
import pytest
from numba.core import caching, event

from dualsets._utils.compiled import bits_of, float_of
from tests.hard_inputs.test_surroundings import assert_stops_promptly, posix

HEAD = "from dualsets._utils.compiled import compiled\n"
SOURCES = {
    "__init__": "",
    "constants": "SHIFT = 100\n",
    "inner": HEAD + "@compiled\ndef factor():\n    return 2\n",
    "middle": HEAD + "from loops import inner\n@compiled\ndef scaled(x):\n    return inner.factor() * x\n",
    "plain": "def helper():\n    return 1\n",
    "outer": HEAD + "from loops.constants import SHIFT\nfrom loops.middle import scaled\n"
    "from loops.plain import helper\n@compiled\ndef result(x):\n    return scaled(x) + SHIFT\n",
}


class Package:
    """A small package of loops, which each `run` imports as a new process would."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(source)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def unload(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "loops"]:
            del sys.modules[name]

    def loop(self):
        self.unload()
        return importlib.import_module("loops.outer").result

    def run(self):
        """The result, and whether its code came from the disk."""
        loop = self.loop()
        return loop(1), bool(loop.stats.cache_hits)


@pytest.fixture
def package(tmp_path, monkeypatch):
    package = Package(tmp_path / "loops")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(caching.config, "CACHE_DIR", "")
    yield package
    package.unload()


def test_a_change_in_any_file_that_a_loop_is_made_from_reaches_it(package):
    assert package.run() == (102, False)
    package.edit("plain", "1", "10")
    assert package.run() == (102, True)
    package.edit("inner", "2", "30")
    assert package.run() == (130, False)
    package.edit("constants", "100", "5000")
    assert package.run() == (5030, False)
    assert package.run() == (5030, True)


@pytest.mark.parametrize(("pattern", "kept"), [("*.nbi", 0), ("*.nbc", 0), ("*.nb?", 40)])
def test_a_damaged_cache_is_made_again(package, pattern, kept):
    package.run()
    for path in package.folder.rglob(pattern):
        path.write_bytes(path.read_bytes()[:kept])
    assert package.run() == (102, False)
    assert package.run() == (102, True)


def test_a_disk_that_fills_during_an_upgrade_leaves_no_old_code_to_run(package, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    package.run()
    package.edit("outer", "+ SHIFT", "+ SHIFT + 10")
    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, "_save_data", full)
        assert package.run() == (112, False)
    assert package.run() == (112, False)


@posix
def test_ctrl_c_stops_a_compilation_that_would_drop_it(package):
    entered, released = threading.Event(), threading.Event()

    class Deaf(event.Listener):
        """As a callback from LLVM is."""

        def on_start(self, _):
            entered.set()
            try:
                released.wait(5)
            except KeyboardInterrupt:
                released.set()

        def on_end(self, _):
            pass

    loop = package.loop()
    with event.install_listener("numba:compile", Deaf()):
        assert_stops_promptly(lambda: loop(1), entered)
        released.set()
        assert loop(1) == 102


def test_bits_are_those_that_numpy_sees():
    for number in np.array([0.0, 1.5, -2.25, 1e-310, np.inf]):
        assert bits_of(number) == number.view(np.int64)
        assert float_of(bits_of(number)) == number
