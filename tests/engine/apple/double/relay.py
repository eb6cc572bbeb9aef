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
        # There is only one read, so that nothing waits for a child that goes on writing.
        os.set_blocking(self.source, False)
        try:
            self.step(fcntl.fcntl(self.source, fcntl.F_GETPIPE_SZ))
        except BlockingIOError:
            pass


class Input(Stream):
    """Takes all that the CLI sends, at once and without bound."""

    def __init__(self, pipe, sink):
        wakeup, wakeup_writer = os.pipe()
        os.set_blocking(wakeup_writer, False)
        super().__init__(wakeup, sink)
        self.queue = collections.deque()
        background(self.collect, pipe, wakeup_writer)

    def collect(self, pipe, wakeup_writer):
        data = True
        while data:
            data = os.read(pipe, CHUNK)
            if not self.broken:
                self.queue.append(data)
            try:
                os.write(wakeup_writer, b".")
            except OSError:
                pass
        os.close(pipe)
        os.close(wakeup_writer)

    def step(self):
        is_open = os.read(self.source, CHUNK)
        # All queued input is written before any output is read. That causes Apple's deadlock.
        while self.queue:
            self.deliver(self.queue.popleft())
        return bool(is_open)

    def drain(self):
        self.broken = True


class Relay:
    def __init__(self):
        self.streams, self.tasks, self.is_shut_down = {}, collections.deque(), False
        self.wakeup = os.eventfd(0)
        self.post_lock = threading.Lock()
        background(self.run)

    def post(self, task):
        with self.post_lock:
            if self.wakeup is None:
                return task()
            self.tasks.append(task)
            os.eventfd_write(self.wakeup, 1)

    def add(self, streams):
        self.post(lambda: self.streams.update({stream.source: stream for stream in streams}))

    def finish(self, streams):
        """Drains and closes the streams of a process that has exited; waits 3 s at most."""
        done = threading.Event()

        def task():
            for stream in streams:
                if self.streams.get(stream.source) is stream:
                    stream.drain()
                    self.streams.pop(stream.source).close()
            done.set()

        self.post(task)
        done.wait(3)

    def shut_down(self):
        self.post(lambda: setattr(self, "is_shut_down", True))

    def run(self):
        while self.streams or not self.is_shut_down:
            poll = select.poll()
            for fd in (self.wakeup, *self.streams):
                poll.register(fd, select.POLLIN)
            ready = [fd for fd, _ in poll.poll()]
            for fd in ready:
                if fd != self.wakeup and not self.streams[fd].step():
                    self.streams.pop(fd).close()
            if self.wakeup in ready:
                os.eventfd_read(self.wakeup)
                self.run_tasks()
        with self.post_lock:
            self.run_tasks()
            os.close(self.wakeup)
            self.wakeup = None

    def run_tasks(self):
        while self.tasks:
            self.tasks.popleft()()
