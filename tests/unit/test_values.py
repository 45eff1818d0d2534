from dataclasses import dataclass

import pytest
from msgspec import Struct

from raysync.values import replace


class AsStruct(Struct, frozen=True):
    name: str
    value: int


@dataclass(frozen=True)
class AsDataclass:
    name: str
    value: int


@pytest.mark.parametrize("kind", [AsStruct, AsDataclass])
def test_either_kind_of_value_is_copied_with_its_changes(kind):
    original = kind("a", 1)
    assert (replace(original, value=2), original) == (kind("a", 2), kind("a", 1))
    with pytest.raises(TypeError):
        replace(original, valeu=2)
