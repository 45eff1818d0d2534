"""Whether a name, such as that of a variable or a setting, says that its value is a secret."""

import re
from functools import lru_cache

# These fields of a manifest name a Secret or describe a token; they do not hold one.
REFERENCES = frozenset(
    {
        "key",
        "secretName",
        "secret",
        "secretRef",
        "secretKeyRef",
        "imagePullSecrets",
        "secrets",
        "serviceAccountToken",
        "valueFrom",
    }
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Looked for inside words too, as in PGPASSWORD.
_ALWAYS = re.compile(r"passw|passphrase|pwd|secret|credential|(?:api|access|private|account|license|auth) ?key")
_TOKEN = re.compile(r"token(?!i[sz])")
_LAST_WORDS = frozenset({"key", "pass", "auth", "authorization", "dsn", "pat"})
# As a name's last word, these say something about a secret: PASSWORD_FILE, TOKEN_TTL.
_ABOUT = frozenset({"file", "path", "dir", "name", "mode", "type", "enabled", "ttl", "timeout", "length", "limit"})
_HARMLESS_KEYS = frozenset({"topology", "partition", "sort", "label", "public"})
# A language model's tokens: MAX_NEW_TOKENS, eos_token_id, TOKENS_PER_MINUTE.
_MODEL_TOKENS = re.compile(
    r"\b(?:max|min|num|special)(?: \w+)* tokens\b|\b(?:max|pad|eos|bos|unk) token\b|\btokens? (?:per|count|budget)\b"
)
_COUNT = re.compile(r"[0-9_]{1,9}")


def names_a_secret(name: str, value: object = None) -> bool:
    if name.lower().endswith("tokens") and _COUNT.fullmatch(str(value)):
        return False
    return _is_secret_name(name)


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT:
        return False
    phrase = " ".join(words)
    # Capitals may split a word that is written as one, as in passPhrase.
    if _ALWAYS.search(phrase) or _ALWAYS.search(name.lower()):
        return True
    if _TOKEN.search(phrase) and not _MODEL_TOKENS.search(phrase):
        return True
    if words[-1] == "key":
        return name != "key" and _HARMLESS_KEYS.isdisjoint(words[-2:])
    return words[-1] in _LAST_WORDS
