"""Usage: services.py PORT [CERTIFICATE KEY]

A web service for the tests of secrets. It serves the directory "repository" to whoever has the
credential in the file "expected", and notes every Authorization header in the file "seen".
"""

import base64
import hashlib
import http.server
import pathlib
import ssl
import sys
import time

BLOCK = bytes(1 << 20)
WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def log_message(self, *_):
        pass

    def translate_path(self, path):
        return super().translate_path("/repository" + path)

    def credential(self):
        scheme, _, text = self.headers.get("Authorization", "").partition(" ")
        return base64.b64decode(text).decode().partition(":")[2] if scheme == "Basic" else text

    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def answer(self, status, text, **headers):
        self.begin(status, Content_Length=len(text), **headers)
        self.wfile.write(text.encode())

    def chunk(self, text):
        self.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())
        self.wfile.flush()

    def handle_expect_100(self):
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def do_GET(self):
        with open("seen", "a") as seen:
            print(self.headers["Host"], self.credential(), file=seen)
        special = getattr(self, "get_" + self.path[1:], None)
        if special:
            special()
        elif self.credential() == pathlib.Path("expected").read_text().strip():
            super().do_GET()
        else:
            self.answer(401, "unauthorized\n", WWW_Authenticate='Basic realm="test"')

    def do_PUT(self):
        digest = hashlib.sha256()

        def take(size):
            while size:
                part = self.rfile.read(min(size, len(BLOCK)))
                digest.update(part)
                size -= len(part)

        take(int(self.headers.get("Content-Length", 0)))
        while "Transfer-Encoding" in self.headers:
            size = int(self.rfile.readline(), 16)
            take(size)
            self.rfile.readline()
            if not size:
                break
        self.answer(200, digest.hexdigest() + "  -\n")

    def get_gibibyte(self):
        self.begin(200, Content_Length=1 << 30)
        for _ in range(1024):
            self.wfile.write(BLOCK)

    def get_echo(self):
        self.begin(200, Transfer_Encoding="chunked", Echo=self.credential())
        for letter in self.headers["Authorization"] + " " + self.credential() + "\n":
            self.chunk(letter)
        self.chunk("")

    def get_events(self):
        """The second event waits until the test has seen the first."""
        self.begin(200, Transfer_Encoding="chunked", Content_Type="text/event-stream")
        self.chunk("data: first\n\n")
        while not pathlib.Path("go-on").exists():
            time.sleep(0.01)
        self.chunk("data: second\n\n")
        self.chunk("")

    def get_short(self):
        self.answer(200, "short\n")

    def get_clock(self):
        """Each event holds the time at which it was sent."""
        self.begin(200, Transfer_Encoding="chunked", Content_Type="text/event-stream")
        for _ in range(200):
            time.sleep(0.01)
            self.chunk(f"data: {time.time()}\n\n")
        self.chunk("")

    def get_unclear(self):
        self.begin(200, Content_Length=5, Transfer_Encoding="chunked")
        self.chunk("")

    def get_cut(self):
        self.begin(200, Content_Length=100)
        self.wfile.write(b"a part\n")
        self.close_connection = True

    def get_prompt(self):
        """Stops in the middle of a word until the test has seen it."""
        self.begin(200, Transfer_Encoding="chunked")
        self.chunk("waiting")
        while not pathlib.Path("answered").exists():
            time.sleep(0.01)
        self.chunk("")

    def get_socket(self):
        """Answers one short WebSocket message with the message and the credential."""
        key = self.headers["Sec-WebSocket-Key"] + WEBSOCKET_SALT
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.begin(101, Upgrade="websocket", Connection="Upgrade", Sec_WebSocket_Accept=accept)
        self.wfile.flush()
        length = self.rfile.read(2)[1] & 0x7F
        mask = self.rfile.read(4)
        message = bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(length)))
        reply = message + b" " + self.credential().encode()
        self.wfile.write(bytes([0x81, len(reply)]) + reply)
        self.close_connection = True


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """Tests drop connections on purpose."""


def main():
    server = Server(("", int(sys.argv[1])), Handler)
    if sys.argv[2:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[2:])
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    server.serve_forever()


main()
