PYTHON ?= python3
SWEEP ?=
ARGS ?=
DATA ?=
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/.installed
BENCH := $(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)")

.PHONY: help setup sweep ui check test test-slow test-browser test-gpu bench bench-full bench-accuracy

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-15s %s\n", $$1, $$2}' Makefile

setup: $(READY) ## create .venv

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11 or later is needed: make PYTHON=...')"
	@echo "Installing into .venv, which takes a few minutes the first time." >&2
	@test -d $(BIN) || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[cluster,dev]" >&2
	@touch $@

# The words bypass the shell, which would trip over interval(0,1), [1,2] or 评论(1).csv.
sweep: export WORDS = sweep $(SWEEP) $(ARGS)
sweep: $(READY) ## run a sweep: [SWEEP=cnn] [ARGS="data.path=reviews.csv"]
	@exec $(BIN)/python -P -c "import os, shlex, sys; sys.argv[1:] = shlex.split(os.environ['WORDS']); import sweeplab.__main__"

ui: $(READY) ## open the MLflow dashboard: [ARGS="--port 5001"]
	@$(BIN)/sweeplab ui $(ARGS)

check: $(READY) ## lint, types and import order
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(READY) ## the tests
	$(BIN)/python -m pytest $(ARGS)

test-slow: $(READY) ## tests that kill processes and start servers and clusters
	$(BIN)/python -m pytest -m slow $(ARGS)

test-browser: $(READY) ## the dashboard and the report in headless Chromium
	$(BIN)/python -m pytest -m browser $(ARGS)

test-gpu: $(READY) ## the CUDA checks
	$(BIN)/python -m pytest -m gpu $(ARGS)

bench: $(READY) ## speed beside the baselines: [DATA=folder] [ARGS="textcnn predict"]
	$(BENCH) quick $(ARGS)

bench-full: $(READY) ## the slow benchmarks, whole baseline sweeps among them
	$(BENCH) full $(ARGS)

bench-accuracy: $(READY) ## Kim's table, and the default sweep beside TF-IDF and fastText
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BENCH) accuracy $(ARGS)
