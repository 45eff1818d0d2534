# For a repository of clusters: shows each pull request's plan in one comment.
# It needs the variable RAYSYNC_INSTALL_URL and the secret RAYSYNC_PLAN_KUBECONFIG. See raysync's docs/guides/ci.md.
name: raysync plan

on: pull_request

permissions:
  contents: read
  # To log in with OIDC.
  id-token: write
  pull-requests: write

concurrency:
  group: raysync-plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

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
  plan:
    if: vars.RAYSYNC_INSTALL_URL != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - name: Write the kubeconfig
        id: cluster
        env:
          CONTENT: ${{ secrets.RAYSYNC_PLAN_KUBECONFIG }}
        run: |
          if [ -z "$CONTENT" ]; then
            echo "The secret RAYSYNC_PLAN_KUBECONFIG is not set, so there is nothing to do."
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
      - name: Log in to AWS
        if: vars.RAYSYNC_PLAN_AWS_ROLE != '' && steps.cluster.outputs.configured
        uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.RAYSYNC_PLAN_AWS_ROLE }}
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
      # Reading the commit rather than the files refuses a link that leads out of it, say to the kubeconfig.
      - name: Plan
        id: plan
        if: steps.cluster.outputs.configured
        env:
          RAYSYNC_CHART_LOGINS: ${{ secrets.RAYSYNC_CHART_LOGINS }}
        run: |
          code=0
          raysync plan . --ref HEAD --kubeconfig "$RUNNER_TEMP/kubeconfig" -o markdown \
            >"$RUNNER_TEMP/plan.md" 2>"$RUNNER_TEMP/errors" || code=$?
          if [ "$code" != 0 ]; then
            # Indented lines are a code block that nothing in them can end.
            {
              printf '### raysync plan\n\n**The plan failed.**\n\n'
              head -c 10000 "$RUNNER_TEMP/errors" | tr -d '\r' | sed 's/^/    /'
            } >"$RUNNER_TEMP/plan.md"
          fi
          cat "$RUNNER_TEMP/plan.md" >>"$GITHUB_STEP_SUMMARY"
          exit "$code"
      - name: Comment
        if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          { printf '<!-- raysync plan -->\n\n'; cat "$RUNNER_TEMP/plan.md"; } >"$RUNNER_TEMP/comment.md"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- raysync plan -->"))) | .id'
          id=$(gh api "$issues/$NUMBER/comments" --paginate --jq "$ours" | sed -n 1p)
          if [ -n "$id" ]; then
            gh api "$issues/comments/$id" --method PATCH --field "body=@$RUNNER_TEMP/comment.md" --silent
          else
            gh api "$issues/$NUMBER/comments" --method POST --field "body=@$RUNNER_TEMP/comment.md" --silent
          fi
