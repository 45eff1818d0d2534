# For a repository of clusters: applies what is merged. Leave it out where `raysync sync` runs.
# It needs the variable RAYSYNC_INSTALL_URL and the secret RAYSYNC_KUBECONFIG. See raysync's docs/guides/ci.md.
name: raysync apply

on:
  push:
    branches: [main]

permissions:
  contents: read
  # To log in with OIDC.
  id-token: write

# Apply and drift take turns, so that neither undoes a newer commit that the other applied.
concurrency:
  group: raysync-write

env:
  RAYSYNC_PATH: ${{ vars.RAYSYNC_PATH }}
  RAYSYNC_APP: ${{ vars.RAYSYNC_APP }}
  RAYSYNC_NAMESPACE: ${{ vars.RAYSYNC_NAMESPACE }}
  RAYSYNC_STATE_NAMESPACE: ${{ vars.RAYSYNC_STATE_NAMESPACE }}
  RAYSYNC_ALLOW_CHART_REPO: ${{ vars.RAYSYNC_ALLOW_CHART_REPO }}
  RAYSYNC_PRUNE: ${{ vars.RAYSYNC_PRUNE }}

defaults:
  run:
    shell: bash

jobs:
  apply:
    if: vars.RAYSYNC_INSTALL_URL != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    environment: raysync
    steps:
      - name: Write the kubeconfig
        id: cluster
        env:
          CONTENT: ${{ secrets.RAYSYNC_KUBECONFIG }}
        run: |
          if [ -z "$CONTENT" ]; then
            echo "The secret RAYSYNC_KUBECONFIG is not set, so there is nothing to do."
            exit 0
          fi
          umask 077
          printf '%s\n' "$CONTENT" >"$RUNNER_TEMP/kubeconfig"
          echo "configured=true" >>"$GITHUB_OUTPUT"
      # Before the checkout, so that no file of the repository can stand in for a Python module.
      - name: Install raysync
        if: steps.cluster.outputs.configured
        env:
          URL: ${{ vars.RAYSYNC_INSTALL_URL }}
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "git+${URL#git+}"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v7
        if: steps.cluster.outputs.configured
        with:
          persist-credentials: false
          # The branch as it is now, even when an old run is run again.
          ref: refs/heads/main
      - name: Log in to AWS
        if: vars.RAYSYNC_AWS_ROLE != '' && steps.cluster.outputs.configured
        uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.RAYSYNC_AWS_ROLE }}
          aws-region: ${{ vars.RAYSYNC_AWS_REGION }}
      - name: Log in to Google Cloud
        if: vars.RAYSYNC_GCP_PROVIDER != '' && steps.cluster.outputs.configured
        uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.RAYSYNC_GCP_PROVIDER }}
      - name: Install GKE's credential plugin
        if: vars.RAYSYNC_GCP_PROVIDER != '' && steps.cluster.outputs.configured
        uses: google-github-actions/setup-gcloud@v3
        with:
          install_components: gke-gcloud-auth-plugin
      - name: Apply
        if: steps.cluster.outputs.configured
        env:
          RAYSYNC_CHART_LOGINS: ${{ secrets.RAYSYNC_CHART_LOGINS }}
        run: |
          # Text from manifests must not be taken for commands to the runner.
          token=$(openssl rand -hex 16)
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          raysync apply . --ref HEAD --yes --kubeconfig "$RUNNER_TEMP/kubeconfig" -o markdown |
            tee -a "$GITHUB_STEP_SUMMARY"
