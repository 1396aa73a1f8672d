PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench wheel-check reference constraints

demo: $(VENV)/demo.installed
	@$(BIN)/matinee demo

test: lint
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses auto --maxprocesses 6 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# JOBS picks some of the rows, as in `make bench JOBS=knn`.
bench: $(VENV)/test.installed
	$(INSTALL) --group bench
	$(BIN)/python -m benchmarks $(JOBS)

wheel-check:
	PYTHON=$(PYTHON) .ci/wheel-check

reference: $(VENV)/test.installed
	$(BIN)/python docs/make_reference.py > docs/reference.md

constraints: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --group test --group bench --universal --python-version 3.11 \
		--no-annotate --no-header --quiet --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Matinee needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"

$(VENV)/demo.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[demo]"
	@touch $@

$(VENV)/test.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[demo,excel,neural,postgres,redis,spark,text]" --group test
	@touch $@
