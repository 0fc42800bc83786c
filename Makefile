PYTHON ?= python3
DATA ?= ../shared/data
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-all lint oracles benchmark experiments perronnin2007 leborgne2011

demo: $(VENV)/demo.installed
	rm -rf build/demo
	$(BIN)/fishervec demo build/demo

test: $(VENV)/dev.installed
	$(PYTEST) -m "not slow"

test-all: $(VENV)/dev.installed $(VENV)/deep.installed
	$(PYTEST)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# VLFeat and R's logspline, for the tests that compare with them and for the benchmarks.
# Needs micromamba.
oracles: .oracles/bin/Rscript

benchmark: $(VENV)/dev.installed $(VENV)/deep.installed oracles
	$(BIN)/python -m benchmarks $(DATA) $(PARTS)

experiments: perronnin2007 leborgne2011

perronnin2007: $(VENV)/experiments.installed
	$(BIN)/python -m experiments.perronnin2007 $(DATA)/miml/train.csv $(DATA)/miml/test.csv \
		--foreign $(DATA)/scene15/train -o build/perronnin2007/miml
	$(BIN)/python -m experiments.perronnin2007 $(DATA)/scene15/train $(DATA)/scene15/test \
		--foreign $(DATA)/miml/train.csv -o build/perronnin2007/scene15

leborgne2011: $(VENV)/experiments.installed
	$(BIN)/python -m experiments.leborgne2011 $(DATA)/scene15/train $(DATA)/scene15/test \
		--tags $(DATA)/miml/train.csv $(DATA)/miml/test.csv -o build/leborgne2011

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

.oracles/bin/Rscript:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.oracles" --channel conda-forge \
		vlfeat=0.9.21 r-logspline=2.1.22
