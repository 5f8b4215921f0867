"""Prints the microseconds that each round trip of a call takes on one warm connection.

    round_trips.py COUNT SERVICE METHOD ARGUMENTS [PORT KEY SANDBOX]

With the last three it goes through nginx, and without them on the sandbox's socket. Neither way
uses a client library, whose own time would count against nginx.
"""

import json
import socket
import sys
import time


def on_socket(service, method, arguments):
    peer = socket.socket(socket.AF_UNIX)
    peer.connect("/dev/mcp.sock")
    call = {"service": service, "method": method, "arguments": json.loads(arguments)}
    return peer, json.dumps(call).encode() + b"\n", b'{"result":', (b"\n",)


def through_nginx(service, method, arguments, port, key, sandbox):
    peer = socket.create_connection(("127.0.0.1", int(port)))
    request = (
        f"POST /s/{sandbox}/v1/tools/{service}_{method} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {key}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(arguments)}\r\n\r\n{arguments}"
    )
    return peer, request.encode(), b"HTTP/1.1 200", (b"}", b"}\n", b"\r\n0\r\n\r\n")


def round_trip(peer, request, opening, endings):
    began = time.perf_counter_ns()
    peer.sendall(request)
    reply = peer.recv(65536)
    while reply and not reply.endswith(endings):
        reply += peer.recv(65536)
    ended = time.perf_counter_ns()
    assert reply.startswith(opening), reply
    return (ended - began) / 1000


count, *words = sys.argv[1:]
way = (through_nginx if len(words) > 3 else on_socket)(*words)
print([round_trip(*way) for _ in range(int(count))])
