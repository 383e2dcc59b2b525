PYTHON ?= python3
TORCH := 2.13.0
FOLDERS := jobs models featurestore engine schemas data

.PHONY: demo test lint docs lock

demo: .venv/installed
	.venv/bin/citehop demo

test: lint
	.venv-test/bin/pytest -q -n 2 --dist loadfile

lint: .venv-test/installed build/linked/citehop/__init__.py
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	cd build/linked && ../../.venv-test/bin/lint-imports ../../pyproject.toml
	cd build/linked && ../../.venv-test/bin/mypy --config-file ../../pyproject.toml -p citehop

# Writes docs/reference from the source.
docs: .venv-test/installed
	.venv-test/bin/python -m docs.generator

.venv/installed: requirements/demo.txt pyproject.toml
.venv-test/installed: requirements/test.txt pyproject.toml
.venv/installed .venv-test/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	$(@D)/bin/pip install --quiet --no-deps --editable .
	touch $@

# Pins the newest versions that fit. What torch needs depends on the machine's build of it, so pip decides that.
lock:
	$(call pin,.,requirements/demo.txt)
	$(call pin,".[test]" torch==$(TORCH),requirements/test.txt)

pin = $(PYTHON) -m pip install --quiet --dry-run --ignore-installed --report - $(1) | $(PYTHON) requirements/pins.py > $(2)

# import-linter and mypy see the folders as one package through links.
build/linked/citehop/__init__.py:
	mkdir -p $(@D)
	ln -sfn $(addprefix ../../../,$(FOLDERS) citehop/py.typed citehop/__init__.py) $(@D)
