name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make lint
      - uses: mamba-org/setup-micromamba@v3
        with:
          environment-name: tools
          create-args: --channel conda-forge actionlint
      - run: micromamba run --name tools actionlint

  # The comparisons with KubeRay's samples and output are skipped here: that material is not in this repository.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v7
        with:
          # The upgrade test installs the last release from the history.
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      # The runner's image has it. Without it, the browser tests would only be skipped.
      - run: chromium --version
      - run: make test

  lowest:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          # The upgrade test installs the last release from the history.
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make lowest

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
      - run: docker build --tag raysync .
      - name: Read a Git source under the Deployment's restrictions
        run: |
          docker run --rm --read-only --tmpfs /tmp --cap-drop ALL --network none \
            --volume "$PWD/examples/clusters:/examples:ro" --entrypoint sh raysync -ec '
              id -u | grep -x 10001
              ssh -V
              cp -r /examples source
              mkdir -p source/chart/templates
              printf "%s\n" "apiVersion: v2" "name: hello" "version: 1.0.0" >source/chart/Chart.yaml
              mv source/hello.yaml source/chart/templates
              echo "releases: [{name: hello, chart: ./chart}]" >source/raysync.yaml
              git -C source init --quiet
              git -C source add .
              git -C source -c user.name=CI -c user.email=ci@example.com commit --quiet --message Examples
              raysync validate file:///tmp/source'
          docker run --rm raysync --version

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      RAYSYNC_E2E_IMAGE: rayproject/ray:2.52.0
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: helm/kind-action@v1
        with:
          cluster_name: raysync
      - name: Name the cluster, and pull Ray before any test waits for it
        run: |
          kind get kubeconfig --name raysync >"$RUNNER_TEMP/kubeconfig"
          echo "RAYSYNC_E2E_KUBECONFIG=$RUNNER_TEMP/kubeconfig" >>"$GITHUB_ENV"
          docker exec raysync-control-plane crictl pull "$RAYSYNC_E2E_IMAGE"
      - name: Start Redis where pods can reach it
        run: |
          docker run --detach --name redis --network kind redis:7
          address=$(docker inspect --format '{{.NetworkSettings.Networks.kind.IPAddress}}' redis)
          echo "RAYSYNC_E2E_REDIS=$address:6379" >>"$GITHUB_ENV"
      - name: Build sync's image, and name the address at which pods reach this runner
        run: |
          docker build --tag raysync:e2e .
          kind load docker-image raysync:e2e --name raysync
          address=$(docker inspect --format '{{.NetworkSettings.Networks.kind.Gateway}}' raysync-control-plane)
          printf '%s\n' RAYSYNC_E2E_SYNC_IMAGE=raysync:e2e "RAYSYNC_E2E_HOST=$address" >>"$GITHUB_ENV"
      - name: Install the KubeRay operator
        run: |
          helm install kuberay-operator kuberay-operator --repo https://ray-project.github.io/kuberay-helm/ \
            --version 1.7.0 --namespace kuberay --create-namespace --wait --kubeconfig "$RAYSYNC_E2E_KUBECONFIG"
      - run: make e2e
