PYTHON ?= python3
BIN := .venv/bin
# The sources of the compiled loops. Installing builds them, in place.
LOOPS := $(wildcard $(addprefix _dualsets/,*.pyx *.pxd *.h */*.pxi */*.h))

# One BLAS thread a process: the suite runs a process a core.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(abspath $(BIN))/python -m pytest -n auto --maxprocesses 4
CHECKED := build/checked

.PHONY: demo test lint docs checked

demo: .venv/examples.installed
	$(BIN)/python examples/compare_nu_svm_mpm.py $(ARGS)

test: .venv/dev.installed
	$(PYTEST) $(ARGS)

docs: .venv/dev.installed
	$(BIN)/mkdocs build

# The plain loops, built from the source archive with bounds checks and AddressSanitizer. It needs GCC on Linux.
checked: .venv/dev.installed
	rm -rf $(CHECKED)
	DUALSETS_BUILD=plain,checked $(BIN)/python -m build --quiet --outdir $(CHECKED)
	$(BIN)/python -m zipfile --extract $(CHECKED)/*.whl $(CHECKED)
	cp -r tests pyproject.toml $(CHECKED)
	cd $(CHECKED) && ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" $(PYTEST) \
		tests/compiled tests/kernels tests/rows/test_sparse_loops.py tests/solvers/dual tests/solvers/coordinate \
		tests/solvers/sgd/test_steps.py

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/%.installed: pyproject.toml setup.py $(LOOPS)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
