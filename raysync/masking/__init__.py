"""The one home of secret masking. Values are masked before they enter a plan, a problem or a log."""

from raysync.masking.known import mask_outside_text, remember_secret, remember_secrets_in
from raysync.masking.manifests import mask_all, mask_value
from raysync.masking.text import MASK, mask_text

__all__ = [
    "MASK",
    "mask_all",
    "mask_outside_text",
    "mask_text",
    "mask_value",
    "remember_secret",
    "remember_secrets_in",
]
