"""Builds the compiled loops. Everything else is in pyproject.toml.

DUALSETS_BUILD may list, with commas, "plain" for no choice of vector instructions at run time, and
"checked" for Cython's bounds checks and AddressSanitizer, which also watches pointers.
"""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SWITCHES = set(filter(None, os.environ.get("DUALSETS_BUILD", "").split(",")))
if unknown := SWITCHES - {"plain", "checked"}:
    raise ValueError(f'DUALSETS_BUILD takes "plain" and "checked", got {sorted(unknown)}.')
CHECKED = "checked" in SWITCHES
# Each kind of build has its own folder, so that none takes another's files for its own.
FOLDER = "-".join(["build/loops", *sorted(SWITCHES)])
# Cython's own support code, which is compiled once for all the modules.
SHARED = "_dualsets._cython"

# Never -ffast-math: the checks for NaN and the certificate's account of rounding rest on IEEE arithmetic.
# -fopenmp-simd starts no threads, which would hang after a fork.
FLAGS = [
    "-O3",
    "-g0",
    "-fno-wrapv",
    "-fno-trapping-math",
    "-fno-math-errno",
    "-ffp-contract=fast",
    "-fopenmp-simd",
]
SANITIZER = ["-O1", "-g1", "-fsanitize=address"] if CHECKED else []


def extension(name: str, source: str) -> Extension:
    return Extension(
        name,
        [source],
        include_dirs=["_dualsets"],
        depends=[path.as_posix() for path in sorted(Path("_dualsets").rglob("*.h"))],
        define_macros=[("DUALSETS_PLAIN", None)] if "plain" in SWITCHES else [],
        extra_compile_args=["/O2", "/utf-8"] if os.name == "nt" else FLAGS + SANITIZER,
        extra_link_args=SANITIZER,
    )


MODULES = [
    extension(f"_dualsets.{path.stem}", path.as_posix()) for path in sorted(Path("_dualsets").glob("*.pyx"))
]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
}

if __name__ == "__main__":
    setup(
        ext_modules=cythonize(
            [*MODULES, extension(SHARED, f"{FOLDER}/_cython.c")],
            build_dir=FOLDER,
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED,
        ),
        options={"build": {"build_base": FOLDER}, "build_ext": {"parallel": os.cpu_count()}},
    )
