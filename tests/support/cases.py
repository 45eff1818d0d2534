import re
from pathlib import Path

CASES = Path(__file__).parent.parent / "cases"


def case(name, file, namespace=None):
    """The text of a case's file, moved to the namespace if one is given."""
    text = (CASES / name / file).read_text()
    if namespace is None:
        return text
    # The text is edited rather than parsed, because some cases are about how YAML is spelled.
    text = re.sub(r"(?m)(^ +|[{,] *)namespace: [\w-]+", rf"\1namespace: {namespace}", text)
    return re.sub(r"(?m)^(kind: Namespace\nmetadata:\n +name:) [\w-]+", rf"\1 {namespace}", text)
