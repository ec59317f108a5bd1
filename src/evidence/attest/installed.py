# Prints this Python's folder of programs, if it has anything from inside the folders given as arguments.
from __future__ import annotations

import json
import os
import sys
import sysconfig
from collections.abc import Iterator
from urllib.parse import unquote, urlparse


def places() -> Iterator[str]:
    for folder in sys.path:
        yield folder
        for entry in os.scandir(folder) if os.path.isdir(folder) else ():
            if entry.is_symlink():
                yield entry.path
            elif entry.name.endswith(".dist-info"):
                try:
                    with open(os.path.join(entry.path, "direct_url.json"), "rb") as file:
                        url = urlparse(json.load(file)["url"])
                except (OSError, ValueError, KeyError, TypeError):
                    continue
                if url.scheme == "file":
                    yield unquote(url.path[1:] if os.name == "nt" else url.path)
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            yield from getattr(module, "MAPPING", {}).values()


def real(path: str) -> str:
    return os.path.join(os.path.normcase(os.path.realpath(path)), "")


checkouts = tuple(map(real, sys.argv[1:]))
if any(real(place).startswith(checkouts) for place in places()):
    sys.stdout.buffer.write(os.fsencode(sysconfig.get_path("scripts")))
