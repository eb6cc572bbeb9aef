"""What the CLI and the service share: the state directory, switches, errors and messages."""
import _socket
import marshal
import os

# The rig runs a copy from STATE/bin, which then works whatever environment its caller gives it.
HERE = os.path.dirname(os.path.abspath(__file__))
STATE = os.path.dirname(HERE)
if os.path.basename(HERE) != "bin":
    STATE = os.environ["HUTCH_TEST_DIR"] + "/apple"
SOCKET = STATE + "/socket"


class Failure(Exception):
    """An error whose text the CLI prints after `Error: `."""

    def __init__(self, text, status=1):
        super().__init__(text)
        self.status = status


def switched(name):
    return os.path.exists(f"{STATE}/switches/{name}")


def write_all(fd, data):
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view):]


# Messages use marshal and _socket, because importing json and socket doubles the CLI's start-up.
def send(link, message, fds=()):
    body = marshal.dumps(message)
    rights = b"".join(fd.to_bytes(4, "little") for fd in fds)
    extra = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)] if fds else []
    link.sendmsg([len(body).to_bytes(4, "little")], extra)
    link.sendall(body)


def receive(link):
    """Returns a message and its descriptors; the message is None once the peer is gone."""
    try:
        head, extra, _, _ = link.recvmsg(4, 64, _socket.MSG_WAITALL)
        size, body = int.from_bytes(head, "little"), b""
        while len(body) < size and (part := link.recv(size - len(body))):
            body += part
    except ConnectionError:
        return None, []
    fds = [fd for _, _, rights in extra for fd in memoryview(rights).cast("i")]
    return (marshal.loads(body) if size and len(body) == size else None), fds
