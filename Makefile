PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint bench compiled

demo: .venv/.installed
	$(BIN)/python -m crawler demo

# Six processes keep two cores busy, since many tests wait for a delay or a lease.
test: compiled
	$(BIN)/pytest -q -n 6

# With each dependency at the lowest version that pyproject.toml allows. TESTS picks some tests.
test-lowest: .venv-lowest/.installed
	.venv-lowest/bin/pytest -q -n 6 $(TESTS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: compiled .venv-peers/.installed
	$(BIN)/python -m benchmarks --peers .venv-peers/bin/python $(PARTS)

# Tests and benchmarks start many processes. With PYTHONDONTWRITEBYTECODE, each would compile all.
compiled: .venv/.installed-dev
	$(BIN)/python -m compileall -q crawler scheduler

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed

.venv-lowest/.installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) -c 'import tomllib; \
		project = tomllib.load(open("$<", "rb"))["project"]; \
		extras = project["optional-dependencies"]; \
		needed = project["dependencies"] + extras["postgres"] + extras["mcp"]; \
		print("\n".join(needed).replace(">=", "=="))' > .venv-lowest/pins.txt
	.venv-lowest/bin/pip install --quiet --requirement .venv-lowest/pins.txt --editable '.[dev]'
	touch $@

.venv-peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
