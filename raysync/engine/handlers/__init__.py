"""One handler for each kind of thing that raysync keeps as Git says.

To add a kind, write a Handler in a file beside these, and enter it in `_BY_KIND`. Also:

- spec/roles.py recognises its documents in a source;
- state/kinds.py says where the API serves it, and engine/listing.py lists it;
- plan/model.py holds what its plan looks like, which report/ and the two policies then read.
"""

from raysync.engine.desired import INVENTORY_KEYS, RECORDING, WorkKey
from raysync.engine.handlers.companion import CompanionHandler
from raysync.engine.handlers.interface import Handler
from raysync.engine.handlers.raycluster import RayClusterHandler
from raysync.engine.handlers.workload import KEY_KINDS, WorkloadHandler

_BY_KIND: dict[str, Handler] = {"RayCluster.ray.io": RayClusterHandler(), **dict.fromkeys(KEY_KINDS, WorkloadHandler())}
_FOR_ANY_OTHER_KIND: Handler = CompanionHandler()

HANDLERS = (_FOR_ANY_OTHER_KIND, *dict.fromkeys(_BY_KIND.values()))


def handler_of(key: WorkKey) -> Handler:
    if key in INVENTORY_KEYS:
        from raysync.engine.inventory import AbsentHandler, RecordingHandler

        return RecordingHandler() if key == RECORDING else AbsentHandler()
    return _BY_KIND.get(key.kind, _FOR_ANY_OTHER_KIND)


def concerns_companions(key: WorkKey) -> bool:
    """Whether the key is a companion's, or one of the inventory's."""
    return key in INVENTORY_KEYS or handler_of(key).is_companion
