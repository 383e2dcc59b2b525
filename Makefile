PYTHON ?= python3
FOLDERS := jobs models featurestore engine schemas data

.PHONY: demo test lint lock

demo: .venv/installed
	.venv/bin/citehop demo

test: lint
	.venv-test/bin/pytest -q -n 2 --dist loadfile

lint: .venv-test/installed build/mypy/citehop
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/lint-imports
	cd build/mypy && ../../.venv-test/bin/mypy --config-file ../../pyproject.toml -p citehop

.venv/installed: requirements/demo.txt pyproject.toml
.venv-test/installed: requirements/test.txt pyproject.toml
.venv/installed .venv-test/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	$(@D)/bin/pip install --quiet --no-deps --editable .
	touch $@

# mypy sees the folders under their namespace through links.
build/mypy/citehop:
	mkdir -p $@
	$(foreach folder,$(FOLDERS),ln -s ../../../$(folder) $@/$(folder);)
