"""Runs JupyterLab on the Unix socket that the first argument names."""

import importlib.util
import os
import sys

installed = importlib.util.find_spec("jupyterlab")
if not installed:
    sys.exit(127)

# Debian's would look for its pages in the virtual environment.
if installed.origin.startswith("/usr/lib/"):
    os.environ.setdefault("JUPYTERLAB_DIR", "/usr/share/jupyter/lab")

from jupyter_server.services.contents.filecheckpoints import AsyncFileCheckpoints  # noqa: E402
from jupyterlab.labapp import LabApp  # noqa: E402


class CheckpointsElsewhere(AsyncFileCheckpoints):
    """Keeps .ipynb_checkpoints out of the workspace."""

    def checkpoint_path(self, checkpoint_id, path):
        place = os.path.join("/root/.local/share/jupyter/checkpoints", path.strip("/"))
        os.makedirs(os.path.dirname(place), exist_ok=True)
        return f"{place}.{checkpoint_id}"


settings = {
    "ServerApp.sock": sys.argv[1],
    "ServerApp.root_dir": "/workspace",
    "ServerApp.allow_root": True,
    "ServerApp.open_browser": False,
    # Hutch has checked the caller, the host and the origin, and says who may frame the page.
    "IdentityProvider.token": "",
    "ServerApp.allow_remote_access": True,
    "ServerApp.disable_check_xsrf": True,
    "ServerApp.tornado_settings": {"headers": {"Content-Security-Policy": "frame-ancestors *"}},
    "KernelManager.transport": "ipc",
    "ContentsManager.checkpoints_class": "__main__.CheckpointsElsewhere",
    "FileContentsManager.delete_to_trash": False,
    "FileContentsManager.always_delete_dir": True,
    "LabApp.extension_manager": "readonly",
    "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    "LabApp.news_url": None,
}
LabApp.launch_instance([f"--{name}={value}" for name, value in settings.items()])
