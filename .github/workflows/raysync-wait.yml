# For a repository of clusters: beside `raysync sync`, says whether what is merged has become live.
# It needs the variable RAYSYNC_INSTALL_URL and the secret RAYSYNC_VIEW_KUBECONFIG. See raysync's docs/guides/ci.md.
name: raysync wait

on:
  push:
    branches: [main]

permissions:
  # To log in with OIDC.
  id-token: write

env:
  RAYSYNC_APP: ${{ vars.RAYSYNC_APP }}
  RAYSYNC_NAMESPACE: ${{ vars.RAYSYNC_NAMESPACE }}
  RAYSYNC_STATE_NAMESPACE: ${{ vars.RAYSYNC_STATE_NAMESPACE }}

defaults:
  run:
    shell: bash

jobs:
  wait:
    if: vars.RAYSYNC_INSTALL_URL != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - name: Write the kubeconfig
        id: cluster
        env:
          CONTENT: ${{ secrets.RAYSYNC_VIEW_KUBECONFIG }}
        run: |
          if [ -z "$CONTENT" ]; then
            echo "The secret RAYSYNC_VIEW_KUBECONFIG is not set, so there is nothing to do."
            exit 0
          fi
          umask 077
          printf '%s\n' "$CONTENT" >"$RUNNER_TEMP/kubeconfig"
          echo "configured=true" >>"$GITHUB_OUTPUT"
      - name: Install raysync
        if: steps.cluster.outputs.configured
        env:
          URL: ${{ vars.RAYSYNC_INSTALL_URL }}
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "git+${URL#git+}"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
      - name: Log in to AWS
        if: vars.RAYSYNC_VIEW_AWS_ROLE != '' && steps.cluster.outputs.configured
        uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.RAYSYNC_VIEW_AWS_ROLE }}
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
      - name: Wait
        if: steps.cluster.outputs.configured
        run: |
          # Text from manifests must not be taken for commands to the runner.
          token=$(openssl rand -hex 16)
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          # In the summary it is indented, and so shown as code.
          raysync wait --commit "$GITHUB_SHA" --kubeconfig "$RUNNER_TEMP/kubeconfig" 2>&1 |
            sed -u 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
