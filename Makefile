PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
IMAGES ?= sample_images
K ?= 3,8,16,64,256

.PHONY: demo test lint bench bench-all

demo: $(VENV)/.installed
	$(BIN)/glscluster cluster sample_images/
	$(BIN)/glscluster classify sample_images/tissue.png --objects --overlay
	$(BIN)/glscluster segment sample_images/ --overlay

test: $(VENV)/.dev
	$(BIN)/pytest -q

lint: $(VENV)/.dev
	$(BIN)/ruff check glscluster tests benchmarks
	$(BIN)/ruff format --check glscluster tests benchmarks
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.error_and_speed $(IMAGES) -k $(K) --plot error-and-time.png

bench-all: bench
	for name in commands wide features cores guidance; do \
		$(BIN)/python -m benchmarks.$$name $(IMAGES) || exit; \
	done
	$(BIN)/python -m benchmarks.scenes

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

$(VENV)/.bench: $(VENV)/.dev
	$(BIN)/pip install -q -e ".[bench]"
	touch $@
