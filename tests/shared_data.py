"""The public models, record files and golden results, which live beside the checkout and not in it."""

import json
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"


def read_json(relative_path):
    return json.loads((SHARED / relative_path).read_text())


def golden_cases(*kinds):
    cases = [
        case
        for name in ("unit", "bytes", "shapes")
        for case in read_json(f"golden/{name}.json")["cases"]
        if case["kind"] in kinds
    ]
    assert cases
    return cases
