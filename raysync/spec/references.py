"""Where a pod's spec names a Secret, a ConfigMap, a claim or a service account."""

from typing import NamedTuple


class Reference(NamedTuple):
    """In a mapping, `field` holds another mapping, whose `key` gives the name of an object of this `kind`."""

    field: str
    key: str
    kind: str


IN_VOLUME = (
    Reference("configMap", "name", "ConfigMap"),
    Reference("secret", "secretName", "Secret"),
    Reference("persistentVolumeClaim", "claimName", "PersistentVolumeClaim"),
)
# In one source of a projected volume.
IN_PROJECTION = (Reference("configMap", "name", "ConfigMap"), Reference("secret", "name", "Secret"))
IN_ENV_FROM = (Reference("configMapRef", "name", "ConfigMap"), Reference("secretRef", "name", "Secret"))
# In a variable's valueFrom.
IN_VALUE_FROM = (Reference("configMapKeyRef", "name", "ConfigMap"), Reference("secretKeyRef", "name", "Secret"))
# The pod's own field, which holds a list of such mappings.
PULL_SECRETS = Reference("imagePullSecrets", "name", "Secret")
# The pod's own key, with no mapping round it.
SERVICE_ACCOUNT = Reference("", "serviceAccountName", "ServiceAccount")

ALL = (*IN_VOLUME, *IN_PROJECTION, *IN_ENV_FROM, *IN_VALUE_FROM, PULL_SECRETS, SERVICE_ACCOUNT)
