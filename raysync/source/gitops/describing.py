"""Finds the releases of Ray charts that a document describes."""

from raysync.document import Document
from raysync.source.gitops.application_sets import NotExpandable, applications_of
from raysync.source.gitops.argo import describe_application
from raysync.source.gitops.flux import describe_helm_release
from raysync.source.gitops.model import Description, Repository, field_of, text_of


def descriptions_in(document: Document, repository: Repository) -> list[Description]:
    kind, group = text_of(document.body, "kind"), text_of(document.body, "apiVersion").partition("/")[0]
    if (kind, group) == ("HelmRelease", "helm.toolkit.fluxcd.io"):
        found = [describe_helm_release(document, repository)]
    elif (kind, group) == ("Application", "argoproj.io"):
        found = list(describe_application(document, document.body, repository))
    elif (kind, group) == ("ApplicationSet", "argoproj.io"):
        found = _generated_by(document, repository)
    else:
        found = []
    return [each for each in found if each.is_of_ray(repository)]


def _generated_by(document: Document, repository: Repository) -> list[Description]:
    try:
        applications = applications_of(document.body, repository)
    except NotExpandable as reason:
        found = list(describe_application(document, field_of(document.body, "spec", "template"), repository))
        for each in found:
            each.name, each.obstacles = "", []
            if "{{" in each.namespace:
                each.namespace = ""
            remedy = "Add a release to raysync.yaml for each Application that `argocd appset generate` prints."
            each.refuse(("spec", "generators"), str(reason), remedy)
        return found
    return [each for application in applications for each in describe_application(document, application, repository)]
