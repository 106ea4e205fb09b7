PYTHON ?= python3
BIN := .venv/bin
# The sources of the compiled loops. Installing builds them, in place.
LOOPS := $(wildcard $(addprefix _dualsets/,*.pyx *.pxd *.h */*.pxi */*.h))

.PHONY: demo test lint

demo: .venv/examples.installed
	$(BIN)/python examples/compare_nu_svm_mpm.py $(ARGS)

# One BLAS thread a process: the suite runs a process a core.
test: .venv/dev.installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/%.installed: pyproject.toml setup.py $(LOOPS)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
