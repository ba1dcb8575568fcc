# `make demo` and `make test` set up .venv on first use.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
QUICK := tests/ops tests/config tests/stored tests/backbones tests/algorithms/test_losses.py \
	tests/training/test_trainer.py tests/own_graph/test_tables.py tests/studies/test_plan.py tests/studies/test_statistics.py

.PHONY: demo test quick lint docs gpu-check

demo: $(VENV)/.package
	$(BIN)/goodb-run --backbone DGAT --ood_alg VREx --offline

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --dist loadfile

# About a minute, once numba has cached the kernels.
quick: $(VENV)/.dev
	$(BIN)/pytest -q $(QUICK)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the tables of results, the reference, and the examples' output. PAGES="tutorial README" does only those pages.
docs: $(VENV)/.dev
	$(BIN)/python results/render.py
	OMP_NUM_THREADS=1 $(BIN)/python docs/tools/refresh.py $(PAGES)

# Installs nothing. It takes PYTHON if that is given, and otherwise .venv's if there is one.
DEVICE ?= cuda
gpu-check:
	$(or $(if $(filter file,$(origin PYTHON)),$(wildcard $(BIN)/python)),$(PYTHON)) benchmarks/gpu_check.py --device $(DEVICE) $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.package: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e ".[dev]"
	touch $@ $(VENV)/.package
