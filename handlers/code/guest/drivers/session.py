"""A lasting Python: ipykernel on the main thread, and its one client on another.

Being in one process, the client can point descriptors 1 and 2 at each cell's FIFOs. So output is
exact, includes that of child processes, and never passes through the kernel's messages.
"""

import contextlib
import functools
import importlib
import io
import json
import os
import signal
import sys
import threading
import traceback
from pathlib import Path
from types import FrameType
from typing import Any

import zmq
from ipykernel.kernelapp import IPKernelApp
from jupyter_client.blocking import BlockingKernelClient
from jupyter_client.jsonutil import json_default
from tornado.ioloop import IOLoop
from traitlets.config import Config

CONTROL_FD = 3
OUTPUTS_LIMIT = 9 << 20  # just past what the guest reads, so that it reports the cut
IMAGE_TYPES = ("image/png", "image/jpeg")
TEXT_TYPES = ("text/plain", "text/html", "text/markdown", "image/svg+xml")


def point_streams(stdout: Path | str, stderr: Path | str) -> None:
    for stream, fd, path in ((sys.__stdout__, 1, stdout), (sys.__stderr__, 2, stderr)):
        with contextlib.suppress(ValueError):  # a cell may have closed it
            if stream:
                stream.flush()
        opened = os.open(path, os.O_WRONLY)
        os.dup2(opened, fd)
        os.close(opened)


def mend_streams(_result: object) -> None:
    """The kernel flushes them after each cell, and would not answer if that failed."""
    for name, fd in (("stdout", 1), ("stderr", 2)):
        try:
            getattr(sys, name).flush()
        except (ValueError, AttributeError):
            raw = io.FileIO(fd, "w", closefd=False)
            setattr(sys, name, io.TextIOWrapper(raw, encoding="utf-8", write_through=True))


def save_outputs(folder: Path, bundle: dict[str, Any]) -> None:
    types = [kind for kind in IMAGE_TYPES if kind in bundle][:1]
    with open(folder / "outputs", "a", encoding="ascii") as outputs:
        for kind in types or [kind for kind in TEXT_TYPES if kind in bundle]:
            data = bundle[kind].strip() if types else bundle[kind]
            if outputs.tell() < OUTPUTS_LIMIT:
                print(json.dumps({"mimeType": kind, "data": data}), file=outputs)


def take_message(folder: Path, message: dict[str, Any]) -> None:
    content = message["content"]
    if message["msg_type"] in ("execute_result", "display_data"):
        save_outputs(folder, content["data"])
    elif message["msg_type"] == "error":
        os.write(2, "\n".join([*content["traceback"], ""]).encode(errors="replace"))


def exit_code(reply: dict[str, Any]) -> int:
    if reply.get("ename") == "SystemExit" and reply["evalue"].isdecimal():
        return int(reply["evalue"]) % 256
    return int(reply["status"] != "ok")


def run_cell(client: BlockingKernelClient, folder: Path) -> None:
    importlib.invalidate_caches()  # packages may have been installed since the last cell
    point_streams(folder / "stdout", folder / "stderr")
    reply = client.execute_interactive(
        (folder / "code").read_text(encoding="utf-8"),
        allow_stdin=False,
        stop_on_error=False,
        output_hook=functools.partial(take_message, folder),
    )["content"]

    for payload in reply.get("payload", []):
        if payload["source"] == "page":  # what `name?` shows
            save_outputs(folder, payload["data"])
        if payload["source"] == "ask_exit":
            os._exit(0)
    point_streams(os.devnull, os.devnull)
    (folder / "status").write_text(str(exit_code(reply)))


def serve(connection: dict[str, Any]) -> None:
    try:
        client = BlockingKernelClient()
        client.context.setsockopt(zmq.RCVHWM, 0)  # or a burst of output loses the cell's end
        client.load_connection_info(connection)
        client.start_channels(hb=False)
        client.wait_for_ready()
        print("ready")
        point_streams(os.devnull, os.devnull)

        for line in os.fdopen(CONTROL_FD):
            run_cell(client, Path(line.strip()))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def interrupt(_number: int, frame: FrameType | None) -> None:
    """The kernel's own SIGINT cancels a cell that awaits, but not one busy between awaits."""
    if any(caller.f_code.co_name == "run_code" for caller, _ in traceback.walk_stack(frame)):
        raise KeyboardInterrupt
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        signal.raise_signal(signal.SIGINT)


def main() -> None:
    os.set_inheritable(CONTROL_FD, False)
    home = Path(__file__).parent

    config = Config()
    config.IPKernelApp.transport = "ipc"
    config.IPKernelApp.ip = str(home / "kernel")
    config.IPKernelApp.connection_file = str(home / "kernel.json")
    config.IPKernelApp.outstream_class = None
    config.IPKernelApp.parent_handle = 1  # or it prints how to connect
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "NoColor"
    config.InteractiveShell.xmode = "Plain"

    # The kernel sets these for a notebook's sake.
    environment = dict(os.environ)
    app = IPKernelApp.instance(config=config)
    app.initialize([])
    os.environ.update(environment)
    for name in ("CLICOLOR", "CLICOLOR_FORCE", "FORCE_COLOR"):
        os.environ.pop(name, None)

    app.shell.events.register("post_run_cell", mend_streams)
    # As ASCII, because a string may hold what UTF-8 cannot.
    app.session.pack = lambda message: json.dumps(message, default=json_default).encode()

    # Any handler makes the event loop wake for signals.
    IOLoop.current().asyncio_loop.add_signal_handler(signal.SIGURG, lambda: None)
    signal.signal(signal.SIGURG, interrupt)

    threading.Thread(target=serve, args=(app.get_connection_info(),), daemon=True).start()
    app.start()


if __name__ == "__main__":
    main()
