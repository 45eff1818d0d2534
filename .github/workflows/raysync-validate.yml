# For a repository of clusters: checks a pull request from a fork, which gets no credentials and so no plan.
# See raysync's docs/guides/ci.md.
name: raysync validate

on: pull_request

permissions:
  contents: read

# GitHub gives a fork's run no repository variables, so write their values here.
env:
  RAYSYNC_INSTALL_URL: ""
  RAYSYNC_PATH: ""
  RAYSYNC_ALLOW_CHART_REPO: ""

defaults:
  run:
    shell: bash

jobs:
  validate:
    if: github.event.pull_request.head.repo.full_name != github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - name: Warn that nothing is checked
        if: env.RAYSYNC_INSTALL_URL == ''
        run: echo "::warning::Nothing was validated. Set RAYSYNC_INSTALL_URL in raysync-validate.yml."
      # Before the checkout, so that no file of the repository can stand in for a Python module.
      - name: Install raysync
        if: env.RAYSYNC_INSTALL_URL != ''
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "git+${RAYSYNC_INSTALL_URL#git+}"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v7
        if: env.RAYSYNC_INSTALL_URL != ''
        with:
          persist-credentials: false
      - name: Validate
        if: env.RAYSYNC_INSTALL_URL != ''
        run: |
          # Text from manifests must not be taken for commands to the runner.
          token=$(openssl rand -hex 16)
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          raysync validate . --ref HEAD
