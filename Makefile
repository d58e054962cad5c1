PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint bench bench-memory bench-irregular parity generate

demo: $(VENV)/installed-demo
	$(BIN)/python examples/digits.py

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -q -n 2

test-slow: $(VENV)/installed-test $(VENV)/installed-examples $(VENV)/installed-pretrained
	$(BIN)/python -m pytest -q -m slow

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.steps $(ARGS)

bench-memory bench-irregular: bench-%: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.$*

parity: $(VENV)/installed-test
	$(BIN)/python -m tests.parity $(OPS) $(ARGS)

generate: $(VENV)/installed-demo
	$(BIN)/python -m tools.generate

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
