# Each target sets up what it needs in a virtual environment, and rebuilds changed kernels.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile
KERNELS := $(wildcard src/microcore/*.pyx src/microcore/*.pxd src/microcore/headers/*.h)
BENCHMARKS ?= $(filter-out index,$(basename $(notdir $(wildcard docs/benchmarks/*.md))))
TESTS ?= not slow
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist worksteal
TESTING := $(VENV)/.built $(VENV)/.extras $(VENV)/.group-test

.PHONY: setup demo test test-slow test-windows coverage lint docs bench wheels

demo: $(VENV)/.built
	$(BIN)/microarray demo --out demo-results

setup: $(TESTING) $(VENV)/.group-lint $(VENV)/.group-docs $(VENV)/.group-wheels

test: $(TESTING)
	$(PYTEST) -m "not slow"

test-slow: $(TESTING)
	$(PYTEST) -m slow

coverage: $(TESTING) $(VENV)/.group-coverage
	$(PYTEST) -m "not slow" --cov

lint: $(VENV)/.built $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: $(VENV)/.built $(VENV)/.group-docs
	$(BIN)/mkdocs build --strict

# A page is replaced only when its script has run to the end.
bench: $(VENV)/.built $(VENV)/.group-bench
	@mkdir -p build
	set -e; for name in $(BENCHMARKS); do \
	  $(BIN)/python benchmarks/bench_$$name.py > build/$$name.md; \
	  cat build/$$name.md; mv build/$$name.md docs/benchmarks/; \
	done

wheels: $(VENV)/.group-wheels
	$(BIN)/python wheels/build_wheels.py $(PLATFORMS)
	$(BIN)/python wheels/check_contents.py $(PLATFORMS)

test-windows: $(VENV)/.built $(VENV)/.group-wheels
	$(MAKE) wheels PLATFORMS=win-64
	VENV=$(abspath $(VENV)) .ci/check-windows -m "$(TESTS)"

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) "pip>=25.1"
	@touch $@

$(VENV)/.group-%: pyproject.toml $(VENV)/.created
	$(PIP) --group $*
	@touch $@

$(VENV)/.built: setup.py $(KERNELS) $(VENV)/.group-build
	$(PIP) --no-build-isolation --editable .
	@touch $@

$(VENV)/.extras: pyproject.toml | $(VENV)/.built
	$(PIP) $$($(BIN)/python tools/requirements.py --extras)
	@touch $@
