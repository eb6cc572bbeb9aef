"""Stands in for Apple's API server: one thread for each call of the CLI."""
import os
import resource
import socket
import traceback

import verbs
from common import SOCKET, Failure, receive, send
from relay import background


class Call:
    def __init__(self, link, request, fds):
        self.link, self.fds, self.old = link, fds, request["old"]
        self.verb, self.options = request["verb"], request["options"]
        self.operands = request["operands"]

    def tell(self, kind, value):
        # The work goes on when the CLI has been killed.
        try:
            send(self.link, (kind, value))
        except OSError:
            pass

    def print(self, text):
        self.tell(1, text)

    def take_stdio(self):
        """Stdout, stderr and perhaps stdin, which the taker must close."""
        fds, self.fds = self.fds, []
        return fds


def serve(link):
    with link:
        request, fds = receive(link)
        if not request:
            return
        call = Call(link, request, fds)
        try:
            call.tell("exit", verbs.VERBS[call.verb](call) or 0)
        except Failure as failure:
            call.tell("error", (str(failure), failure.status))
        except Exception:
            call.tell("error", ("TEST DOUBLE crashed:\n" + traceback.format_exc(), 70))
        for fd in call.take_stdio():
            os.close(fd)


def main():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(SOCKET + ".new")
    listener.listen(256)
    # The rig takes the name as the sign of readiness.
    os.rename(SOCKET + ".new", SOCKET)
    while True:
        background(serve, listener.accept()[0])


if __name__ == "__main__":
    main()
