"""What a record knows of the ConfigMaps and Secrets that its pods read. This is a stored format.

It is kept apart from the pods and their hashes, so a release that does not know it finds every pod up to date.
"""

import hashlib
import hmac
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from raysync.document import Json
from raysync.spec.config import Config


@dataclass(frozen=True, slots=True)
class ConfigMemory:
    # Random, and never outside the record. Without it, no digest can be checked against a guess.
    key: str = field(repr=False)
    # The digest of the data that new pods get.
    in_force: Mapping[Config, str] = field(default_factory=dict)
    # By UID, the pods that were made before a change, with the digest of the data that they got.
    old_pods: Mapping[str, Mapping[Config, str]] = field(default_factory=dict)

    def digest(self, config: Config, data: Json) -> str:
        text = json.dumps([config, data], sort_keys=True, separators=(",", ":"))
        return hmac.new(self.key.encode(), text.encode(), hashlib.sha256).hexdigest()[:16]


def config_content(memory: ConfigMemory) -> Json:
    old_pods = {uid: _by_text(digests) for uid, digests in memory.old_pods.items()}
    return {"key": memory.key, "inForce": _by_text(memory.in_force), "oldPods": old_pods}


def config_from(content: Json) -> ConfigMemory:
    old_pods = {uid: _by_config(digests) for uid, digests in content["oldPods"].items()}
    return ConfigMemory(content["key"], _by_config(content["inForce"]), old_pods)


def _by_text(digests: Mapping[Config, str]) -> dict[str, str]:
    return {f"{config.kind}/{config.name}": digest for config, digest in sorted(digests.items())}


def _by_config(digests: Mapping[str, str]) -> dict[Config, str]:
    return {Config(*text.split("/")): digest for text, digest in digests.items()}
