"""Stands in for `gh api` on one pull request's comments, which it keeps in the file that COMMENTS names."""

import argparse
import json
import os
import subprocess
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["api"])
parser.add_argument("path")
parser.add_argument("--method", default="GET")
parser.add_argument("--field")
parser.add_argument("--jq")
parser.add_argument("--paginate", action="store_true")
parser.add_argument("--silent", action="store_true")
given = parser.parse_args()

file = Path(os.environ["COMMENTS"])
comments = json.loads(file.read_text())
body = given.field and Path(given.field.removeprefix("body=@")).read_bytes().decode()
match given.method, given.path.removeprefix("repos/ml/infra/issues/").split("/"):
    case "GET", ["7", "comments"]:
        # One comment a page.
        for comment in comments if given.paginate else comments[:1]:
            subprocess.run(["jq", "-r", given.jq], input=json.dumps([comment]), text=True, check=True)
    case "POST", ["7", "comments"]:
        comments.append({"id": len(comments), "user": {"login": "github-actions[bot]"}, "body": body})
    case "PATCH", ["comments", number]:
        comments[int(number)]["body"] = body
    case _:
        parser.error("no such endpoint")
file.write_text(json.dumps(comments))
