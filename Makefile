PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest --quiet --numprocesses 3 --dist loadfile
EMDEX_TEST_SHARED ?= ../shared

.PHONY: demo test lint docs bench install clean

demo: $(VENV)/.base  ## Build a small collection, search it, save a contact sheet
	$(BIN)/emdex demo

test: $(VENV)/.dev  ## All tests, on real Redis, MinIO, Celery workers, Chromium and DINOv2
ifeq ($(wildcard $(EMDEX_TEST_SHARED)/data),)
	@echo "$(EMDEX_TEST_SHARED)/data is not here, so the tests on public images are left out."
	$(PYTEST) -m "not public_images"
else
	$(PYTEST)
endif

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.12 ci --error-on-warnings

docs: $(VENV)/.dev  ## The manual as a site in build/docs; a broken link fails it
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/docs

bench: $(VENV)/.dev  ## Timings beside the peers; IMAGES=100000 for the full size
	$(BIN)/python -m tests.benchmarks --images $(or $(IMAGES),10000)

install: $(VENV)/.dev

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev,learned]"
	command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium
	touch $@ $(VENV)/.base

clean:
	rm -rf $(VENV) build dist
