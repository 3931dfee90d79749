PYTHON ?= python3
VENV ?= .venv
OLDEST ?= python3.11
NEWEST ?= python3.13
BIN := $(VENV)/bin
PYTEST := -m pytest -n 2 --dist loadfile $(TESTS)

.PHONY: run quick test test-gpu test-lowest test-newest test-install lint docs

run: $(VENV)/.plain
	$(BIN)/python -m experiments.run

quick: $(VENV)/.everything
	$(BIN)/python $(PYTEST) -m "not slow"

test: $(VENV)/.everything
	$(BIN)/python $(PYTEST)

# One process, so that the times are not disturbed. JAX would otherwise take most of the GPU's memory from torch.
test-gpu: $(VENV)/.everything
	XLA_PYTHON_CLIENT_PREALLOCATE=false JAX_DISABLE_MOST_OPTIMIZATIONS=0 XLA_FLAGS= $(BIN)/python -m pytest tests/gpu

# Each dependency at its lower bound in pyproject.toml. What those need, and the tools for testing, stay new.
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --no-python-downloads --python $(OLDEST) $(VENV)-lowest
	$(BIN)/uv pip compile --quiet --python $(VENV)-lowest --resolution lowest-direct --no-deps --extra all \
		pyproject.toml > $(VENV)-lowest/bounds.txt
	$(BIN)/uv pip install --quiet --python $(VENV)-lowest --constraints $(VENV)-lowest/bounds.txt -e ".[all,dev]"
	$(VENV)-lowest/bin/python $(PYTEST)

test-newest: $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --no-python-downloads --python $(NEWEST) $(VENV)-newest
	$(BIN)/uv pip install --quiet --python $(VENV)-newest --upgrade -e ".[all,dev]"
	$(VENV)-newest/bin/python $(PYTEST)

test-install:
	PYTHON=$(PYTHON) scripts/test_install.sh

lint: $(VENV)/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.everything
	$(BIN)/python -m mkdocs build

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.everything: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[all,dev]"
	touch $@ $(VENV)/.plain
