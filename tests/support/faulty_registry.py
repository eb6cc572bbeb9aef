"""Usage: faulty_registry.py REGISTRY_ADDRESS DIRECTORY

A proxy on loopback in front of a test registry, which makes pulls fail. It writes its own address
to DIRECTORY/address. The file DIRECTORY/fault, which is read at each request, has three words:

    WHAT    an HTTP status such as 429 or 503; "cut", which closes the connection halfway through
            the body; or "stall", which stops sending there
    WHEN    "once", a number of times, or "always"
    WHERE   a part of the request's path: "manifests", "blobs", or the digest of one layer

The proxy counts WHEN down in the file, and deletes the file when the fault is used up. Each request
adds a line "METHOD PATH RESULT" to DIRECTORY/requests, where RESULT is the status or the fault.
A refusal asks the client to retry after one second, or as many as DIRECTORY/retry-after says.
"""

import http.client
import http.server
import json
import pathlib
import sys
import threading

REGISTRY = sys.argv[1]
DIRECTORY = pathlib.Path(sys.argv[2])
LOCK = threading.Lock()
HOP_HEADERS = {"connection", "content-length", "transfer-encoding"}
ERROR_BODIES = {
    429: {
        "errors": [{"code": "TOOMANYREQUESTS", "message": "You have reached your pull rate limit."}]
    }
}


def take_fault(path):
    """Returns the fault that this request meets, or None."""
    file = DIRECTORY / "fault"
    with LOCK:
        if not file.exists():
            return None
        what, when, where = file.read_text().split()
        if where not in path:
            return None
        if when in ("once", "1"):
            file.unlink()
        elif when != "always":
            file.write_text(f"{what} {int(when) - 1} {where}\n")
        return what


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        # Clients try TLS first. Its greeting may hold no line end, so it is not read as a line.
        if self.rfile.peek(1).startswith(b"\x16"):
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            return
        try:
            super().handle()
        except ConnectionError:
            pass

    def note(self, result):
        with LOCK, open(DIRECTORY / "requests", "a") as requests:
            print(self.command, self.path, result, file=requests)

    def answer(self, status, headers, length, body):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in HOP_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", length)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def refuse(self, status):
        body = json.dumps(ERROR_BODIES[status]).encode() if status in ERROR_BODIES else b""
        # Without Retry-After, skopeo and Podman wait for half a minute before they report a 429.
        file = DIRECTORY / "retry-after"
        seconds = file.read_text().strip() if file.exists() else "1"
        headers = [("Content-Type", "application/json"), ("Retry-After", seconds)]
        self.answer(status, headers, len(body), body)

    def do_GET(self):
        fault = take_fault(self.path)
        if fault and fault.isdigit():
            self.note(fault)
            self.refuse(int(fault))
            return
        connection = http.client.HTTPConnection(REGISTRY)
        connection.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
        for name, value in self.headers.items():
            connection.putheader(name, value)
        connection.endheaders()
        response = connection.getresponse()
        body = response.read()
        connection.close()
        self.note(fault or response.status)
        length = response.getheader("Content-Length", len(body))
        self.answer(
            response.status,
            response.getheaders(),
            length,
            body[: len(body) // 2] if fault else body,
        )
        if fault == "stall":
            self.rfile.read()
        if fault:
            self.close_connection = True

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
(DIRECTORY / "address.new").write_text(f"127.0.0.1:{server.server_port}\n")
(DIRECTORY / "address.new").rename(DIRECTORY / "address")
server.serve_forever()
