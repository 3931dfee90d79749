PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run quick test lint docs

run: $(VENV)/.plain
	$(BIN)/python -m experiments.run

quick: $(VENV)/.everything
	$(BIN)/python -m pytest -n 2 --dist loadfile -m "not slow"

test: $(VENV)/.everything
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: $(VENV)/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.everything
	$(BIN)/python -m mkdocs build

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.everything: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[all,dev]"
	touch $@ $(VENV)/.plain
