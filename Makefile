PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

DRAWS ?= 100
SEED ?= 0

.PHONY: demo test audit lint docs experiments bench

demo: $(VENV)/.installed
	$(BIN)/mirrorjax run configs/cournot.toml --out results/cournot

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest -n auto --dist worksteal $(TESTS)

audit: $(VENV)/.installed
	$(BIN)/python -m audit --draws $(DRAWS) --seed $(SEED)

lint: $(VENV)/.installed-dev docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

docs: $(VENV)/.installed-docs
	$(BIN)/mkdocs build --strict

experiments: $(VENV)/.installed
	$(BIN)/python -m experiments

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
