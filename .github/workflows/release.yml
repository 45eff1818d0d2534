# For raysync's own repository: a tag such as v0.2.0 becomes a release with the wheel and the image.
# To push the image too, set the variables RAYSYNC_REGISTRY (a host), RAYSYNC_IMAGE (the name there) and
# RAYSYNC_REGISTRY_USER, and the secret RAYSYNC_REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Check that the tag is the version
        run: |
          version=$(python3 -B -c 'import raysync; print(raysync.__version__)')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but raysync/__init__.py has $version. Change one of them." >&2
            exit 1
          fi
          echo "VERSION=$version" >>"$GITHUB_ENV"
      - name: Build the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/build"
          "$RUNNER_TEMP/build/bin/pip" install --quiet build
          "$RUNNER_TEMP/build/bin/python" -m build --outdir "$RUNNER_TEMP/dist"
      - name: Try the wheel outside the checkout
        run: |
          cd "$RUNNER_TEMP"
          python3 -m venv venv
          venv/bin/pip install --quiet "dist/raysync-$VERSION-py3-none-any.whl"
          venv/bin/raysync --version | grep -Fw "$VERSION"
          venv/bin/raysync validate "$GITHUB_WORKSPACE/examples/clusters"
      - name: Build the image
        run: docker build --tag "raysync:$VERSION" .
      - name: Try the image under the Deployment's restrictions
        run: |
          restricted=(--rm --read-only --tmpfs /tmp --cap-drop ALL --network none)
          docker run "${restricted[@]}" "raysync:$VERSION" --version | grep -Fw "$VERSION"
          docker run "${restricted[@]}" --volume "$PWD/examples/clusters:/examples:ro" \
            "raysync:$VERSION" validate /examples
      - name: Save the image, and list the checksums
        run: |
          cd "$RUNNER_TEMP/dist"
          docker save "raysync:$VERSION" | gzip >"raysync-$VERSION-image.tar.gz"
          sha256sum raysync-* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: ${{ runner.temp }}/dist
          if-no-files-found: error

  # Apart from the build, so that no dependency's code runs beside the credentials.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Push the image
        if: vars.RAYSYNC_REGISTRY != ''
        env:
          REGISTRY: ${{ vars.RAYSYNC_REGISTRY }}
          IMAGE: ${{ vars.RAYSYNC_IMAGE }}
          REGISTRY_USER: ${{ vars.RAYSYNC_REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.RAYSYNC_REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          target="$REGISTRY/${IMAGE:?Set the variable RAYSYNC_IMAGE to the name of the image in that registry.}:$version"
          docker load --input "dist/raysync-$version-image.tar.gz"
          docker tag "raysync:$version" "$target"
          printf '%s' "$REGISTRY_PASSWORD" | docker login --username "$REGISTRY_USER" --password-stdin "$REGISTRY"
          docker push "$target"
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
