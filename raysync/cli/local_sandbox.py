"""Starts the sandbox for `raysync demo` and `raysync sandbox`, and says what is taking time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from raysync.cli import signals
from raysync.sandbox import Sandbox, install


@contextmanager
def running_sandbox(ray: bool = False) -> Iterator[Sandbox]:
    install.check_supported()
    signals.interrupt_on_sigint()
    signals.interrupt_on_sigterm()
    if not install.is_installed():
        click.echo(f"Installing Kubernetes {install.KUBERNETES} into {install.cache_dir()} (160 MB, once)...", err=True)
    click.echo("Starting a real control plane with simulated CPU and GPU nodes, on which nothing runs...", err=True)
    with Sandbox(events=True, ray=ray) as cluster:
        yield cluster


def stay_up(cluster: Sandbox) -> None:
    """Ends with KeyboardInterrupt, or with a Failure if a part of the sandbox exits."""
    while True:
        time.sleep(1)
        cluster.check()
