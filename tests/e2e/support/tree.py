"""Runs in a sandbox. Applies the steps on standard input, then prints all beneath the arguments.

Names and contents are bytes, which travel as Latin-1.
"""

import json
import os
import shutil
import stat
import sys


def raw(text):
    return text.encode("latin-1")


def write(path, text):
    with open(path, "r+b" if os.path.exists(path) else "wb") as file:
        file.write(raw(text))
        file.truncate()


def remove(path):
    is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
    (shutil.rmtree if is_folder else os.unlink)(path)


STEPS = {
    "write": write,
    "remove": remove,
    "mkdir": os.mkdir,
    "chmod": os.chmod,
    "chown": lambda path, owner: os.lchown(path, owner, owner),
    "rename": lambda path, to: os.rename(path, raw(to)),
    "symlink": lambda path, target: os.symlink(raw(target), path),
    "note": lambda path, text: os.setxattr(path, "user.note", raw(text)),
}


def describe(path, into):
    info = os.lstat(path)
    entry = {"mode": stat.S_IMODE(info.st_mode), "owner": info.st_uid}
    into[path.decode("latin-1")] = entry

    if stat.S_ISLNK(info.st_mode):
        entry.update(type="link", text=os.readlink(path).decode("latin-1"))
        return
    if "user.note" in os.listxattr(path):
        entry["note"] = os.getxattr(path, "user.note").decode("latin-1")
    if stat.S_ISDIR(info.st_mode):
        entry["type"] = "folder"
        for name in os.listdir(path):
            describe(path + b"/" + name, into)
    else:
        with open(path, "rb") as file:
            entry.update(type="file", text=file.read().decode("latin-1"))


for name, path, *rest in json.load(sys.stdin):
    STEPS[name](raw(path), *rest)

tree = {}
for root in sys.argv[1:]:
    describe(raw(root), tree)
json.dump(tree, sys.stdout)
