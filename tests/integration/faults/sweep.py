"""Each fault at each point of each change, under apply and under sync. See docs/development/faults.md."""

import argparse
import os
import random
import shlex
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tests.integration.faults.bench import Bench
from tests.integration.faults.changes import CHANGES
from tests.integration.faults.faults import FAULTS, cases, until_reached
from tests.integration.faults.programs import PROGRAMS
from tests.integration.faults.trial import PATIENCE_SECONDS
from tests.support.control_plane import started_control_plane

UNDISTURBED = "none"
_PROGRESS_SECONDS = 60


class Case(NamedTuple):
    program: str
    change: str
    driver: str
    fault: str = UNDISTURBED
    point: str = ""

    @property
    def command(self):
        """It runs this trial alone."""
        parts = self._asdict() if self.point else {name: getattr(self, name) for name in self._fields[:3]}
        flags = " ".join(f"--{name} {shlex.quote(value)}" for name, value in parts.items())
        return f'make faults FAULTS_ARGS="{flags}{"" if self.point else " --sample 0"}"'


@dataclass(frozen=True)
class Outcome:
    case: Case
    attempts: int = 1
    failure: str | None = None


@dataclass(frozen=True)
class Choice:
    """Which trials run."""

    program: tuple = tuple(PROGRAMS)
    change: tuple = tuple(CHANGES)
    driver: tuple = ("direct", "kuberay")
    fault: tuple = tuple(FAULTS)
    point: str | None = None
    # How many for each program, change and driver. None for all.
    sample: int | None = None
    seed: int = 1
    quick: bool = False

    def among(self, scene, possible):
        if self.point:
            return [scene._replace(fault=fault, point=self.point) for fault in self.fault]
        chosen = [scene._replace(fault=fault, point=point) for fault, point in possible if fault in self.fault]
        if self.sample is None or self.sample > len(chosen):
            return chosen
        return random.Random(f"{self.seed} {scene}").sample(chosen, self.sample)


class Sweep:
    def __init__(self, bench, choice, at_once):
        self._bench, self._choice, self._at_once = bench, choice, at_once
        # By change and driver: what an undisturbed apply may delete, and the state that it leaves.
        self._references = {}
        self.outcomes = []

    def run(self):
        """Prints each failure as it happens."""
        choice = self._choice
        applied = [
            Case("apply", name, driver)
            for name in choice.change
            for driver in CHANGES[name].drivers
            if driver in choice.driver
        ]
        with ExitStack() as stack:
            # A trial that mostly waits must not keep one that works from starting.
            working, waiting = ThreadPoolExecutor(self._at_once), ThreadPoolExecutor(2 * self._at_once)
            for pool in (working, waiting):
                stack.callback(pool.shutdown, cancel_futures=True)
            found = [each for per_change in working.map(self._find_cases, applied) for each in per_change]
            print(f"{len(self.outcomes)} undisturbed runs gave {len(found)} trials.", flush=True)
            # Mixed, so that the load is even and the progress foretells the end.
            random.Random(choice.seed).shuffle(found)
            trials = [(waiting if case.fault == "stall" else working).submit(self._try, case) for case in found]
            started = told = time.monotonic()
            for number, trial in enumerate(as_completed(trials), 1):
                trial.result()
                if (now := time.monotonic()) > told + _PROGRESS_SECONDS:
                    told = now
                    print(f"{number} of {len(found)} trials after {(now - started) / 60:.0f} min.", flush=True)

    def failures(self):
        return [each for each in self.outcomes if each.failure]

    def summary(self):
        trials = [each for each in self.outcomes if each.case.point]
        lines = [f"{'trials':18}" + "".join(f"{program:>8}" for program in PROGRAMS)]
        for part, names in (("change", CHANGES), ("fault", FAULTS)):
            counts = Counter((getattr(each.case, part), each.case.program) for each in trials)
            rows = {name: [counts[name, program] for program in PROGRAMS] for name in names}
            lines += [f"{name:18}" + "".join(f"{each:8}" for each in row) for name, row in rows.items() if any(row)]
            lines.append("")
        repeated = [each for each in trials if each.attempts > 1]
        lines += [f"Reached its point in attempt {each.attempts}: {', '.join(each.case)}" for each in repeated]
        lines += [f"Failed: {each.case.command}" for each in self.failures()]
        undisturbed = len(self.outcomes) - len(trials)
        lines.append(f"{len(trials)} trials and {undisturbed} undisturbed runs; {len(self.failures())} failed.")
        return "\n".join(lines)

    def _find_cases(self, applied):
        """Sync must end as apply does, so apply always has its undisturbed run."""
        found = []
        for program in PROGRAMS:
            scene = applied._replace(program=program)
            if program == "apply" or program in self._choice.program:
                try:
                    possible = self._run_undisturbed(scene)
                except Exception as error:
                    self._note(scene, failure=error)
                    break
                self._note(scene)
                found += self._choice.among(scene, possible) if program in self._choice.program else []
        return found

    def _run_undisturbed(self, scene):
        change, key = CHANGES[scene.change], (scene.change, scene.driver)
        with PROGRAMS[scene.program](self._bench, change, scene.driver) as trial:
            deletable, trial.wanted = self._references.get(key, (change.deletable, None))
            trial.prepare(deletable)
            trial.make_change()
            possible = cases(trial.proxy, scene, random.Random(f"{self._choice.seed} {scene}"), self._choice.quick)
            # The garbage collector may be yet to learn of the CRDs.
            trial.check(change.outcome, PATIENCE_SECONDS)
            assert trial.witness.ended_with_consent or not change.replaces_head, "Ray had no work"
            if scene.program == "apply":
                if change.request:
                    trial.finish()
                self._references[key] = trial.deletable, (wanted := trial.state())
                trial.finish()
                trial.check(wanted)
            return possible

    def _try(self, case):
        try:
            self._note(case, until_reached(lambda: self._attempt(case)))
        except Exception as error:
            self._note(case, failure=error)

    def _attempt(self, case):
        """Says whether the fault was injected. A run that missed it must end well too."""
        with PROGRAMS[case.program](self._bench, CHANGES[case.change], case.driver) as trial:
            deletable, trial.wanted = self._references[case.change, case.driver]
            trial.prepare(deletable)
            was_injected = FAULTS[case.fault](trial, case.point)
            trial.check(trial.wanted)
            return was_injected

    def _note(self, case, attempts=1, failure=None):
        said = failure and f"{type(failure).__name__}: {failure}"
        self.outcomes.append(Outcome(case, attempts, said))
        if said:
            print(f"\nFailed: {case.command}\n{said}\n", flush=True)


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("program", "change", "driver", "fault"):
        names = getattr(Choice, name)
        parser.add_argument(f"--{name}", nargs="+", choices=names, default=names, help="only these")
    parser.add_argument("--point", help="only this point, with the one --fault that is given")
    parser.add_argument("--sample", type=int, help="only this many trials of each program, change and driver")
    parser.add_argument("--quick", action="store_true", help="let faults take turns in every change but create")
    parser.add_argument("--seed", type=int, default=1, help="decides the sample, and which faults take which turn")
    parser.add_argument("--at-once", type=int, default=min(8 * (os.cpu_count() or 1), 24), help="trials at a time")
    options = vars(parser.parse_args())
    if options["point"] and len(options["fault"]) > 1:
        parser.error("--point needs one --fault")
    return options.pop("at_once"), Choice(**options)


def main():
    at_once, choice = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Trades memory for the control plane's CPU time.
    os.environ.setdefault("GOGC", "300")
    started = time.monotonic()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="raysync-sweep-")))
        sandbox, kube = stack.enter_context(started_control_plane(with_crds=True))
        sweep = Sweep(stack.enter_context(Bench(sandbox, kube, directory)), choice, at_once)
        try:
            sweep.run()
        finally:
            print(f"\n{sweep.summary()}", flush=True)
    print(f"It took {(time.monotonic() - started) / 60:.1f} min, and {sum(os.times()[:4]) / 60:.1f} min of CPU.")
    if not sweep.outcomes:
        return "No change has that driver."
    return bool(sweep.failures())


if __name__ == "__main__":
    sys.exit(main())
