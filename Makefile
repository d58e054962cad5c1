PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

DEVICE ?= cpu
# JAX's support for the accelerator that DEVICE names, if any.
JAX_EXTRA := $(if $(filter cuda%,$(DEVICE)),cuda13,$(if $(filter tpu%,$(DEVICE)),tpu))
SUPPORT := $(JAX_EXTRA:%=$(VENV)/jax-%)

# The legs of `make matrix`. JAX 0.11 and later need Python 3.12 or later.
PYTHON_OLD ?= python3.11
PYTHON_NEW ?= python3.12
MATRIX ?= .venv-matrix
LEGS := matrix-0.10.2 matrix-0.11.2 matrix-newest

.PHONY: demo notebook test test-sweeps test-slow test-install matrix $(LEGS) lint bench bench-memory bench-irregular parity
.PHONY: bench-operators bench-scaling bench-startup generate render-notebooks

demo: $(VENV)/installed-demo
	$(BIN)/python examples/digits.py

notebook: $(VENV)/installed-notebook
	$(BIN)/python -m jupyterlab notebooks $(ARGS)

# Many tests start a process, and each would compile the sources again where PYTHONDONTWRITEBYTECODE is set.
test test-sweeps: $(VENV)/installed-test $(SUPPORT)
	$(BIN)/python -m compileall -q facade
	FACADE_TEST_DEVICE=$(DEVICE) $(BIN)/python -m pytest -q -n $(if $(filter tpu%,$(DEVICE)),0,2) --dist worksteal \
		$(if $(filter test-sweeps,$@),-m sweep) $(ARGS)

test-slow: $(VENV)/installed-test $(VENV)/installed-examples $(VENV)/installed-pretrained
	$(BIN)/python -m pytest -q -m slow

test-install: $(VENV)/installed-test
	$(BIN)/python -m pytest -q -m install

matrix: $(LEGS)

$(LEGS): matrix-%:
	$(MAKE) $(MATRIX)/$*/installed-test VENV=$(MATRIX)/$* PYTHON=$(if $(filter 0.10.2,$*),$(PYTHON_OLD),$(PYTHON_NEW))
	$(MATRIX)/$*/bin/python -m pip install --quiet --upgrade $(if $(filter newest,$*),jax jaxlib,jax==$* jaxlib==$*)
	$(MAKE) test test-sweeps VENV=$(MATRIX)/$*

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/installed-test $(SUPPORT)
	$(BIN)/python -m benchmarks.steps --device $(DEVICE) $(ARGS)

bench-scaling: $(VENV)/installed-test $(SUPPORT)
	$(BIN)/python -m benchmarks.scaling --device $(DEVICE) $(ARGS)

bench-memory bench-irregular bench-operators bench-startup: bench-%: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.$* $(ARGS)

parity: $(VENV)/installed-test
	$(BIN)/python -m tests.parity $(OPS) $(ARGS)

generate: $(VENV)/installed-demo
	$(BIN)/python -m tools.generate

render-notebooks: $(VENV)/installed-notebook
	$(BIN)/python -m tools.notebooks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

$(VENV)/jax-%: | $(VENV)/installed-test
	$(BIN)/python -m pip install --quiet "jax[$*]"
	touch $@
