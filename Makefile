# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

# Without bytecode on disk, each process that a test starts would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast browser-test chromium lint wheel-check bench bench-learning compat install

demo: .venv/train.installed
	$(BIN)/war-env demo

test: .venv/dev.installed
	$(PYTEST)

test-fast: .venv/dev.installed
	$(PYTEST) -m "not slow"

browser-test: .venv/dev.installed chromium
	$(BIN)/python -m pytest tests/browser

chromium:
	@.ci/install_chromium

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/codespell
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: | $(BIN)/python
	$(BIN)/python .ci/check_package.py --share-kernels

compat:
	$(PYTHON) .ci/compat.py --newest-python $(NEWEST_PYTHON)

bench: .venv/train.installed .venv-peers/installed
	$(BIN)/python benchmarks/speed.py --peers .venv-peers/bin/python

bench-learning: .venv/train.installed .venv/onnx.installed
	$(BIN)/python benchmarks/learning.py

install: .venv/train.installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "war-env needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/%.installed
.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	@touch $@
