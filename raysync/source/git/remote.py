"""A repository behind a URL."""

from functools import partial
from pathlib import Path

from raysync.document import Revision
from raysync.source.files.unparsed import Files
from raysync.source.git import cache
from raysync.source.git.address import address_of
from raysync.source.git.ancestors import MOST_ANCESTORS, ancestors_in
from raysync.source.git.commit import FULL_ID, commit_named, read_commit
from raysync.source.git.environment import NO_REPOSITORY, environment, has_askpass, timeout
from raysync.source.git.errors import explain, is_disk_fault, is_refusal, is_server_fault
from raysync.source.git.process import GitError, run, run_remote
from raysync.source.git.refs import Target, listing_arguments, target_in, unknown_ref
from raysync.source.location import Location

# Telling the server of the last commit lets it send only what changed since.
_LAST = "refs/raysync/last"
# A server that has just answered may need a while to start on a pack.
_FETCH_PATIENCE = 3


class Remote:
    def __init__(self, location: Location) -> None:
        self._location = location
        self._address = address_of(location)
        self._silence = timeout()
        self._env = environment(self._address, self._silence * _FETCH_PATIENCE)
        self._target: Target | None = None

    def read(self, unless: str = "") -> tuple[Files, Revision] | None:
        """None if the ref still names the commit `unless`."""
        url = self._address.url
        try:
            self._target = target = target_in(self._list_refs(), self._location)
            if unless.startswith(target.commit):
                return None
            # A commit may need the whole history, which is kept apart from the shallow repository.
            return cache.use(url if target.name else f"{url} {target.commit}", partial(self._read, target))
        except (GitError, OSError) as error:
            raise explain(error, self._location.display, self._address) from None

    def ancestors(self, commit: str) -> tuple[str, ...]:
        """Of the commit that was just read. They get a repository of their own, as that of the files has no history."""
        return cache.use(f"{self._address.url} ancestors", partial(self._ancestors, commit))

    def _ancestors(self, commit: str, repository: Path) -> tuple[str, ...]:
        target, git_dir = self._target, str(repository)
        assert target
        if not repository.exists():
            run("init", "--quiet", "--bare", "--template=", f"--object-format={target.object_format}", git_dir)
        # A server that cannot filter sends the commits' files too.
        options = [f"--depth={MOST_ANCESTORS + 1}", "--filter=tree:0"]
        self._fetch(git_dir, options, f"+{target.name or commit}:{_LAST}")
        return ancestors_in(git_dir, commit)

    def _list_refs(self) -> bytes:
        address = self._address
        command = [NO_REPOSITORY, *listing_arguments(address.url, self._location.ref)]
        try:
            return run_remote(command, self._env, self._silence)
        except GitError as error:
            if not (is_refusal(error) and address.username and not address.password and has_askpass()):
                raise
        # The user name was no token, so GIT_ASKPASS may have its password.
        env = environment(address, self._silence * _FETCH_PATIENCE, user_is_token=False)
        listing = run_remote(command, env, self._silence)
        self._env = env
        return listing

    def _read(self, target: Target, repository: Path) -> tuple[Files, Revision]:
        git_dir = str(repository)
        if repository.exists():
            commit = commit_named(git_dir, target.commit if target.name else _LAST)
        else:
            run("init", "--quiet", "--bare", "--template=", f"--object-format={target.object_format}", git_dir)
            commit = None
        if not commit:
            commit = self._fetch_ref(git_dir, target) if target.name else self._fetch_commit(git_dir, target)
        return read_commit(git_dir, commit, self._location)

    def _fetch_ref(self, git_dir: str, target: Target) -> str:
        self._fetch(git_dir, ["--depth=1"], f"+{target.name or target.commit}:{_LAST}")
        # Not target.commit: the ref may have moved since it was listed.
        if commit := commit_named(git_dir, _LAST):
            return commit
        raise GitError("the ref does not lead to a commit")

    def _fetch_commit(self, git_dir: str, target: Target) -> str:
        if FULL_ID.fullmatch(target.commit):
            try:
                return self._fetch_ref(git_dir, target)
            except GitError as error:
                if "not our ref" in str(error):
                    raise unknown_ref(self._location) from None
                # Some servers give out only the commits that refs point at.
                if is_server_fault(error) or is_disk_fault(error):
                    raise
        # Names of our own, so that no branch or tag can be taken for the abbreviated id.
        self._fetch(git_dir, ["--update-shallow"], "+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*")
        if not (commit := commit_named(git_dir, target.commit)):
            raise unknown_ref(self._location)
        run(f"--git-dir={git_dir}", "-c", "core.hooksPath=/dev/null", "update-ref", _LAST, commit)
        return commit

    def _fetch(self, git_dir: str, extent: list[str], *refspecs: str) -> None:
        # Progress is what tells a slow download from a stalled one.
        options = [*extent, "--progress", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
        command = [f"--git-dir={git_dir}", "fetch", *options, "--", self._address.url, *refspecs]
        run_remote(command, self._env, self._silence * _FETCH_PATIENCE)
