"""Writes a tar.gz of the JSON entries on standard input, however wrong they are."""

import io
import json
import sys
import tarfile

with tarfile.open(fileobj=sys.stdout.buffer, mode="w|gz", format=tarfile.PAX_FORMAT) as archive:
    for entry in json.load(sys.stdin):
        data = entry.pop("text", "").encode() + bytes(entry.pop("zeros", 0))
        info = tarfile.TarInfo(entry.pop("name"))
        info.type = entry.pop("type", "0").encode()
        info.size = len(data)
        for key, value in entry.items():
            setattr(info, key, value)
        archive.addfile(info, io.BytesIO(data))
