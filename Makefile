PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint benchmark

run: .venv/run.installed
	$(BIN)/stumpwork serve $(ARGS)

# The tests start hundreds of processes, and without bytecode each would compile its imports.
unexport PYTHONDONTWRITEBYTECODE

# Compile first, or each of pytest's processes would. Three of those keep two cores busy, since
# many tests wait for a process or a lease.
test: .venv/dev.installed
	$(BIN)/stumpwork compile
	$(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

NAME ?= speed
benchmark: .venv/benchmarks.installed
	$(BIN)/python benchmarks/$(NAME).py $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Python 3.15 or later is needed. Try: make run PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/run.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@
