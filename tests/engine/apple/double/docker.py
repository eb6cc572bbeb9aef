"""Calls the rig's Docker daemon through its HTTP API."""
import http.client
import json
import os
import socket
from urllib.parse import urlencode

from common import Failure

# There is no default address, because only the daemon that the rig names may be used.
ADDRESS = os.environ["DOCKER_HOST"].removeprefix("unix://")


class Refusal(Failure):
    def __init__(self, code, text):
        super().__init__(text)
        self.code = code


def connect():
    link = socket.socket(socket.AF_UNIX)
    link.connect(ADDRESS)
    return link


def begin(method, path, body=None, **query):
    """Returns the response as soon as its head has come."""
    client = http.client.HTTPConnection("docker")
    client.sock = connect()
    client.request(method, f"/v1.41{path}?{urlencode(query)}", body and json.dumps(body),
                   {"Content-Type": "application/json", "Connection": "close"})
    response = client.getresponse()
    if response.status >= 400:
        raise Refusal(response.status, response.read().decode().strip())
    return response


def call(method, path, body=None, tolerate=(), **query):
    try:
        data = begin(method, path, body, **query).read()
    except Refusal as refusal:
        if refusal.code not in tolerate:
            raise
        return None
    return json.loads(data) if data else None


def load(archive):
    client = http.client.HTTPConnection("docker")
    client.sock = connect()
    client.request("POST", "/v1.41/images/load?quiet=1", archive, {"Connection": "close"})
    answer = client.getresponse().read().decode()
    if "Loaded image" not in answer:
        raise Failure(f"failed to unpack the image: {answer}")


def attach(path):
    """Returns a socket for the container's stdin, and a file of its frames."""
    link = connect()
    link.sendall(f"POST {path}/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\nHost: docker"
                 "\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n".encode())
    stream = link.makefile("rb")
    while stream.readline().strip():
        pass
    return link, stream


def frames(stream):
    while head := stream.read(8):
        yield head[0], stream.read(int.from_bytes(head[4:], "big"))
