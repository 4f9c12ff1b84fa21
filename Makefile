PYTHON ?= python$(shell cat .python-version)
PORT ?= 8000
FORUM ?=
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest

.PHONY: demo test lint scoreboard bench
.PHONY: test-browser test-faults test-forums test-install test-invariants
.PHONY: test-mariadb test-postgresql test-training

demo: .venv/demo.installed
	@exec $(BIN)/python -u -m example_site.demo --port "$(PORT)" $(if $(FORUM),"$(FORUM)")

test: lint
	$(PYTEST) -n 2 --dist loadfile

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

test-browser test-faults test-forums test-install: test-%: .venv/dev.installed
	$(PYTEST) -m $*

test-training: .venv/dev.installed
	$(PYTEST) -m training -n 2 --dist loadfile

test-invariants: .venv/dev.installed
	CQA_TEST_EXAMPLES=160 $(PYTEST) tests/review/test_invariants.py

# The ignored directories test code that uses no database.
test-mariadb test-postgresql: test-%: .venv/dev.installed
	$(BIN)/python -m tests.databases $* -n 2 --dist loadfile \
	    --ignore tests/evaluation --ignore tests/history --ignore tests/ml

scoreboard: .venv/dev.installed
	$(BIN)/python -m benchmarks.scoreboard $(CASES)

bench: .venv/dev.installed .venv/baselines
	$(BIN)/python -m benchmarks.bench $(ROWS)

# What the benchmarks compare with, kept off the path of everything else.
.venv/baselines: benchmarks/bench/baselines.txt | .venv/dev.installed
	$(PIP) install --no-deps --upgrade --target $@ -r $<
	@touch $@

.PRECIOUS: .venv/%.installed
.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing the $* dependencies in .venv, which takes a few minutes the first time"
	@$(PIP) install -c constraints.txt -e ".[$*]" >.venv/install.log 2>&1 \
	    || { tail -n 40 .venv/install.log; exit 1; }
	@touch $@

$(BIN)/python:
	@$(PYTHON) -m venv .venv
