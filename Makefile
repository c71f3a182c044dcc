PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Installing compiles these, so it is done again when one changes.
COMPILED = $(shell grep -rlE '^(import|from) cython' spamd --include='*.py')
BUILT_FROM = pyproject.toml hatch_build.py $(COMPILED)

.PHONY: demo test lint wheels deb check-deb

demo: $(VENV)/.installed
	$(BIN)/pyspamd demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 -ra

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheels: $(VENV)/.installed-dev
	$(BIN)/python -m tools.check_wheels

deb: | $(BIN)/pip
	$(BIN)/python -m tools.deb.build

check-deb: deb
	tools/deb/check "$$(ls -t dist/*.deb | head -n 1)" "$$($(BIN)/python -c 'import sys; print(sys.base_prefix)')"

# pip is the last thing that venv writes, so a half-made environment is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || \
		{ echo "pyspamd needs Python 3.15 or later. Name one: make PYTHON=python3.15"; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		{ echo "Python's venv module is missing. On Debian: apt install python3-venv"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(BUILT_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: $(BUILT_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed
