"""The one thread that carries the stdio of all of a container's execs, with blocking writes."""
import collections
import fcntl
import os
import select
import threading

from common import write_all

CHUNK = 65536


def background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Stream:
    """Copies to `sink` whenever `source` is readable. A broken sink discards."""

    def __init__(self, source, sink):
        self.source, self.sink, self.broken = source, sink, False

    def deliver(self, data):
        try:
            if not self.broken:
                write_all(self.sink, data)
        except OSError:
            self.broken = True

    def close(self):
        os.close(self.source)
        os.close(self.sink)


class Output(Stream):
    def step(self, size=CHUNK):
        """Returns false at the end of the stream."""
        data = os.read(self.source, size)
        self.deliver(data)
        return bool(data)

    def drain(self):
        # One read, so that a child that goes on writing is not waited for.
        os.set_blocking(self.source, False)
        try:
            self.step(fcntl.fcntl(self.source, fcntl.F_GETPIPE_SZ))
        except BlockingIOError:
            pass


class Input(Stream):
    """Takes all that the CLI sends, at once and without bound."""

    def __init__(self, pipe, sink):
        bell, ringer = os.pipe()
        os.set_blocking(ringer, False)
        super().__init__(bell, sink)
        self.queue = collections.deque()
        background(self.collect, pipe, ringer)

    def collect(self, pipe, ringer):
        data = True
        while data:
            data = os.read(pipe, CHUNK)
            if not self.broken:
                self.queue.append(data)
            try:
                os.write(ringer, b".")
            except OSError:
                pass
        os.close(pipe)
        os.close(ringer)

    def step(self):
        rung = os.read(self.source, CHUNK)
        # All that is waiting goes in before any output is looked at: hence the deadlock.
        while self.queue:
            self.deliver(self.queue.popleft())
        return bool(rung)

    def drain(self):
        self.broken = True


class Relay:
    def __init__(self):
        self.streams, self.errands, self.retired = {}, collections.deque(), False
        self.bell = os.eventfd(0)
        self.posting = threading.Lock()
        background(self.run)

    def post(self, errand):
        with self.posting:
            if self.bell is None:
                return errand()
            self.errands.append(errand)
            os.eventfd_write(self.bell, 1)

    def add(self, streams):
        self.post(lambda: self.streams.update({stream.source: stream for stream in streams}))

    def finish(self, streams):
        """Drains and closes the streams of a process that has exited; waits 3 s at most."""
        done = threading.Event()

        def errand():
            for stream in streams:
                if self.streams.get(stream.source) is stream:
                    stream.drain()
                    self.streams.pop(stream.source).close()
            done.set()

        self.post(errand)
        done.wait(3)

    def retire(self):
        self.post(lambda: setattr(self, "retired", True))

    def run(self):
        while self.streams or not self.retired:
            poll = select.poll()
            for fd in (self.bell, *self.streams):
                poll.register(fd, select.POLLIN)
            ready = [fd for fd, _ in poll.poll()]
            for fd in ready:
                if fd != self.bell and not self.streams[fd].step():
                    self.streams.pop(fd).close()
            if self.bell in ready:
                os.eventfd_read(self.bell)
                self.run_errands()
        with self.posting:
            self.run_errands()
            os.close(self.bell)
            self.bell = None

    def run_errands(self):
        while self.errands:
            self.errands.popleft()()
