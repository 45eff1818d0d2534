# Debian has no Helm. This sum pins Helm's source, whose go.sum pins everything that it is built from.
FROM golang:1.26-trixie AS helm
ARG HELM_VERSION=v4.2.0
ARG HELM_SUM=h1:J+0TmTtPK2NuS6z9Z2WOcIX0nGGJylokEZLt0fi0X4U=
RUN go mod download -json "helm.sh/helm/v4@$HELM_VERSION" | grep -F "$HELM_SUM" \
    && CGO_ENABLED=0 go install -trimpath -ldflags '-s -w' "helm.sh/helm/v4/cmd/helm@$HELM_VERSION"

FROM python:3.13-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/raysync && /opt/raysync/bin/pip install --no-cache-dir "/source[notify]"

FROM python:3.13-slim-trixie
# ssh refuses to run as a user who has no entry in /etc/passwd. OpenShift adds one for the user that it assigns.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git kustomize openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp raysync
COPY --from=helm /go/bin/helm /usr/local/bin/helm
COPY --from=build /opt/raysync /opt/raysync
ENV PATH=/opt/raysync/bin:$PATH
# A number, so that the kubelet can verify runAsNonRoot.
USER 10001:10001
WORKDIR /tmp
# tini reaps the children of a git that timed out, which would otherwise pile up as zombies.
ENTRYPOINT ["tini", "--", "raysync"]
CMD ["--help"]
