"""Turn pip's installation report, on stdin, into pinned requirements. `make lock` runs it."""

import json
import sys

packages = {item["metadata"]["name"].lower(): item["metadata"]["version"] for item in json.load(sys.stdin)["install"]}
for name, version in sorted(packages.items()):
    if not name.startswith(("citehop", "cuda-", "nvidia-", "triton")):
        print(f"{name}=={version.partition('+')[0]}")
