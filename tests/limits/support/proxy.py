"""Runs in a sandbox, ahead of a test's own lines: a client of the proxy."""

import os
import socket


def dial(text: str) -> socket.socket:
    """A connection to the proxy that has sent `text`."""
    port = int(os.environ["http_proxy"].split(":")[2])
    proxy = socket.create_connection(("127.0.0.1", port))
    proxy.sendall(text.encode())
    return proxy


def tunnel(port: int) -> socket.socket:
    return dial(f"CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\n")


def hear_all(connection: socket.socket) -> str:
    return connection.makefile().read()
