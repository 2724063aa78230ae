PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint soak versions bench comparison schemas

demo: .venv/installed  ## Watch the service under simulated traffic
	$(BIN)/driftarm demo

test: .venv/installed-test  ## The tests. Those that need Kafka skip where there is none
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

lint: .venv/installed-lint  ## ruff, pyright and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright
	$(BIN)/lint-imports

soak: .venv/installed-test  ## The long fault tests
	$(BIN)/pytest -m soak -s

versions: .venv/installed-test  ## The demo on the newest libraries, and the Dockerfile's steps
	$(BIN)/pytest -m versions -s

bench: .venv/installed-test  ## driftarm beside its peers; ONLY="scan restore" picks some
	$(BIN)/python -m benchmarks $(ONLY)

comparison: .venv/installed-test  ## Regenerate the tables and the picture of docs/comparison.md
	$(BIN)/python -m benchmarks.comparison

schemas: .venv/installed-test  ## Rewrite docs/schemas from the models
	$(BIN)/python -m tests.schemas

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("driftarm needs Python 3.15 or later; try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python $(INSTALL) --editable '.[$*]'
	touch $@
