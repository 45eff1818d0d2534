"""Bounds far above real use. Past one, a source is refused before it can take much time or memory."""

MIB = 1024 * 1024

FILE_BYTES = 16 * MIB
DOCUMENTS_PER_FILE = 10_000
NESTING = 100
# Values that aliases may add to one file. A long string counts as one value for every ALIAS_TEXT_UNIT characters.
ALIAS_VALUES = 500_000
ALIAS_TEXT_UNIT = 64
SOURCE_BYTES = 256 * MIB
SOURCE_ENTRIES = 200_000
