# Needs Python 3.11 or later, git and make. Each target installs the rest into .venv.

PYTHON ?= python3
PYTEST_ARGS ?=
BIN := .venv/bin
LOWEST_TESTS ?= tests/unit/kube tests/unit/sync/test_receivers.py tests/integration/kube \
	tests/integration/compatibility --ignore=tests/integration/compatibility/test_upgrade.py \
	tests/integration/cli/test_exiting.py tests/integration/source/test_http.py tests/integration/deploy/test_roles.py \
	tests/unit/web tests/integration/web/test_ui_command.py

.PHONY: help demo demo-ui unit test lowest lint e2e bench faults soak install

help:
	@echo "make demo     a guided run on a throwaway local Kubernetes"
	@echo "make demo-ui  a simulated fleet in the web view"
	@echo "make unit     the tests that need no server"
	@echo "make test     every test but the end-to-end ones"
	@echo "make lowest   a sample of the tests, with the lowest versions that the dependencies may have"
	@echo "make lint     ruff, mypy and import-linter"
	@echo "make e2e      real Ray, on the cluster that RAYSYNC_E2E_KUBECONFIG names"
	@echo "make bench    raysync against kubectl and KubeRay"
	@echo "make faults   faults at every write of apply and sync; make test runs only a sample"
	@echo "make soak     three sync replicas under stress, for 20 minutes"
	@echo "make install  only prepare .venv"

demo: .venv/sandbox.installed
	$(BIN)/raysync demo

demo-ui: .venv/sandbox.installed
	$(BIN)/raysync demo --ui

# To stay under a minute, this tries fewer random series of edits than `make test` does.
unit: install
	RAYSYNC_SIMULATOR_SEEDS=$${RAYSYNC_SIMULATOR_SEEDS:-4} $(BIN)/pytest tests/unit \
		--numprocesses auto --maxprocesses 4 $(PYTEST_ARGS)

# Each test process starts a control plane of its own, hence the cap.
test: install
	$(BIN)/pytest -m "not e2e" --numprocesses auto --maxprocesses 4 $(PYTEST_ARGS)

# Between them, these tests use every dependency.
lowest:
	$(PYTHON) -m venv .venv/lowest
	$(PYTHON) scripts/lowest_versions.py >.venv/lowest/constraints.txt
	.venv/lowest/bin/pip install --quiet --disable-pip-version-check --constraint .venv/lowest/constraints.txt \
		--editable ".[notify,sandbox]" pytest pytest-timeout pytest-xdist
	.venv/lowest/bin/pytest --numprocesses auto --maxprocesses 4 $(LOWEST_TESTS) $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict raysync
	$(BIN)/lint-imports

# Without these variables every test would be skipped, which looks like success.
e2e: install
	@: "$${RAYSYNC_E2E_KUBECONFIG:?must name the kubeconfig of a throwaway cluster}"
	@: "$${RAYSYNC_E2E_IMAGE:?must name a Ray image, such as rayproject/ray:2.52.0}"
	$(BIN)/pytest -m e2e tests/e2e $(PYTEST_ARGS)

bench: install
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

faults: install
	$(BIN)/python -m tests.integration.faults.sweep $(FAULTS_ARGS)

soak: install
	$(BIN)/python -m tests.integration.faults.soak $(SOAK_ARGS)

install: .venv/dev.installed

# The stem is the name of an extra.
.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

# pip rather than python, which a failed `venv` also leaves behind.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("raysync needs Python 3.11 or later: set PYTHON.")'
	$(PYTHON) -m venv .venv
