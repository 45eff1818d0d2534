"""Which version of Ray an image or a `rayVersion` names."""

import re

# Of KubeRay, such as (1, 7).
Release = tuple[int, int]

_RAY_WORD = re.compile(r"(?:^|[-_./:])ray(?:project)?(?:$|[-_./:@\d])")
_RAY_IMAGES = ("ray", "ray-ml", "ray-llm")
_VERSION = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?", re.ASCII)


def looks_like_ray(image_or_name: str) -> bool:
    return bool(_RAY_WORD.search(image_or_name))


def image_version(image: str) -> str:
    """The Ray version in an image's tag, or "". The tag of `team/trainer:1.4.2` is the trainer's version, not Ray's."""
    name, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    if match := re.search(r"(?:^|[-_.])ray[-_]?v?(\d+\.\d+\.\d+)", tag):
        return match[1]
    match = re.match(r"v?(\d+\.\d+\.\d+)", tag)
    if match and (name in _RAY_IMAGES or (looks_like_ray(name) and match[1].startswith("2."))):
        return match[1]
    return ""


def at_least(version: str, minimum: str) -> bool:
    """False for text that is no version, such as `nightly`."""
    return _numbers(version) >= _numbers(minimum)


def _numbers(version: str) -> tuple[int, ...]:
    match = _VERSION.match(version.strip())
    return tuple(int(part or 0) for part in match.groups()) if match else ()
