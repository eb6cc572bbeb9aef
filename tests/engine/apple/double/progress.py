"""The progress that the CLI prints on a stderr that is not a terminal."""
import contextlib
import threading
import time


@contextlib.contextmanager
def step(call, text):
    """Prints the step's line every second, with the time so far, whether or not anything moves."""
    if call.verb == "create" or call.options.get("progress") == "none":
        yield
        return
    done, began = threading.Event(), time.monotonic()

    def repeat():
        while not done.wait(1):
            seconds = round(time.monotonic() - began)
            speed = f"{1000 // seconds} KB/s"
            call.tell(2, f"{text} (1 of 3 blobs, 1.0/2.0 MB, {speed}) [{seconds}s]\n")

    call.tell(2, text + " [0s]\n")
    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
