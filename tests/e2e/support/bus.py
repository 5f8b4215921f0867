"""Runs in a sandbox, ahead of a test's own lines: a client of the bus."""

import json
import socket


class Bus:
    def __init__(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect("/dev/mcp.sock")
        self.socket.settimeout(20)
        self.lines = self.socket.makefile("rb")

    def send(self, **message):
        self.socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self):
        return json.loads(self.lines.readline())

    def call(self, service, method, /, **arguments):
        """The result, or the code of the error."""
        self.send(service=service, method=method, arguments=arguments)
        reply = self.receive()
        return reply["error"]["code"] if "error" in reply else reply["result"]

    def close(self):
        self.lines.close()
        self.socket.close()


def show(*values):
    print(json.dumps(values))
