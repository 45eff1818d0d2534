"""The Prometheus rules that deploy/ ships."""

import re

import yaml

from tests.support.cli import ROOT

ALERTS = ROOT / "deploy/alerts"


def rule_groups():
    """As a plain Prometheus reads them."""
    return yaml.safe_load((ALERTS / "rules.yaml").read_text())["spec"]


def selectors_in_rules():
    """Each metric's name, with the labels that a rule asks of it."""
    expressions = " ".join(rule["expr"] for group in rule_groups()["groups"] for rule in group["rules"])
    found = re.findall(r"(raysync_\w+)(\{.*?\})?", expressions)
    return [(name, dict(re.findall(r'(\w+)="(.*?)"', labels))) for name, labels in found]
