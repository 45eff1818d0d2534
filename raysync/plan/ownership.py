"""Whose a cluster is. What an app does not own is never touched."""

from raysync.plan.model import Block, Reason
from raysync.problems import Problem
from raysync.state.labels import Owner


def not_ours(what: str, owner: Owner | None) -> Block:
    if not owner:
        return Block(Reason.OWNER, Problem(f"{what} exists and belongs to no app", "Pass --adopt to take it over."))
    remedy = f"Use --app {owner.app} --state-namespace {owner.state_namespace}, or pass --adopt to take it over."
    return Block(Reason.OWNER, Problem(f"{what} belongs to {owner}", remedy))
