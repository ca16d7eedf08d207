PORT ?= 9092
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-long lint kafka lock

demo: $(INSTALLED)
	$(BIN)/rota demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal

test-long: $(INSTALLED)
	$(BIN)/pytest -m long --timeout 7200

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka:
	python3 deploy/kafka/broker.py --port $(PORT)

# Pins the newest versions that pyproject.toml allows.
lock:
	python3 -m venv --clear .cache/lock
	.cache/lock/bin/pip install --quiet --editable '.[dev]'
	.cache/lock/bin/pip freeze --exclude-editable >constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	python3 -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@
