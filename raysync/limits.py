"""Bounds far above real use. Past one, a source is refused before it can take much time or memory."""

MIB = 1024 * 1024

FILE_BYTES = 16 * MIB
DOCUMENTS_PER_FILE = 10_000
NESTING = 100
# Values that aliases may add to one file. A long string counts as one value for every ALIAS_TEXT_UNIT characters.
ALIAS_VALUES = 500_000
ALIAS_TEXT_UNIT = 64
# Values that aliases and Helm releases may add to a whole source.
SOURCE_VALUES = 2_000_000
SOURCE_BYTES = 256 * MIB
SOURCE_ENTRIES = 200_000
# Links followed on the way to one file of a commit.
LINKS = 40
IGNORE_BYTES = 64 * 1024
RELEASES = 2_000
SHOWN_PROBLEMS = 100
# Errors in one file after which the rest is not read.
FILE_ERRORS = 10_000

# Bases of bases.
BASES = 40
KUSTOMIZE_SECONDS = 30
KUSTOMIZE_BYTES = 2048 * MIB

HELM_SECONDS = 30
HELM_BYTES = 2048 * MIB
HELM_PROCESSES = 4
# What all the archives of one chart unpack to.
CHART_UNPACKED_BYTES = 100 * MIB
CHART_ENTRIES = 20_000
# Dependencies of dependencies.
CHART_DEPTH = 10
RENDER_CACHE_BYTES = 128 * MIB
RENDER_CACHE_FILES = 5_000

GIT_SILENCE_SECONDS = 10
GIT_COMMAND_SECONDS = 600
CACHE_BYTES = 1024 * MIB
CACHE_REPOSITORIES = 32
# Fetches into one cached repository before it is started afresh.
CACHE_FETCHES = 32
CACHE_WAIT_SECONDS = 10

CHART_INDEX_BYTES = 64 * MIB
CHART_ARCHIVE_BYTES = 16 * MIB
CHART_SILENCE_SECONDS = 10
# For one chart, with its index or its token.
CHART_FETCH_SECONDS = 60
CHART_CACHE_BYTES = 256 * MIB
