"""Background processes, ports and the tools for a model."""

import signal
import socket
import urllib.request

import hutch
from support import SharedBoxTestCase, eventually


class ProcessTest(SharedBoxTestCase):
    def test_a_process_takes_input_and_is_found_again(self):
        process = self.box.spawn(["cat"])
        process.write("one\n")
        with process.stream() as stream:
            self.assertEqual(next(stream).data, "one\n")
        with self.assertRaises(hutch.DeadlineError):
            process.wait(timeout=0.01)
        self.assertIn(process.pid, [info.pid for info in self.box.processes() if info.running])
        process.write(b"two\n")
        process.close_stdin()
        self.assertEqual(self.box.process(process.pid).wait(text=False).stdout, b"one\ntwo\n")
        process.release()
        with self.assertRaises(hutch.NotFoundError) as caught:
            process.info()
        self.assertEqual(caught.exception.reason, "no_such_process")

    def test_kill_takes_pythons_signals(self):
        process = self.box.spawn(["sleep", "600"])
        self.assertIsNone(process.info().exit_code)
        self.assertTrue(process.kill(signal.SIGUSR1))
        self.assertEqual(process.wait().signal, "SIGUSR1")
        self.assertFalse(process.kill())

    def test_a_terminal_is_resized(self):
        process = self.box.spawn("read line; stty size", rows=24, columns=80)
        process.resize(30, 100)
        process.write("\n")
        self.assertIn("30 100", process.wait().stdout)

    def test_output_that_was_missed_is_reported(self):
        process = self.box.spawn("printf 0123456789", max_retained_bytes=4)
        process.wait()
        with self.assertWarnsRegex(hutch.HutchWarning, "6 bytes"):
            pieces = [(output.missed_bytes, output.data) for output in process.stream()]
        self.assertEqual(pieces, [(6, ""), (0, "6789")])

    def test_a_lossless_process_waits_for_its_reader_until_it_is_detached(self):
        script = "head -c 3000000 /dev/zero"
        stream = self.box.spawn(script, lossless=True).stream(text=False)
        self.assertEqual(sum(len(output.data) for output in stream), 3000000)
        self.assertEqual(stream.result.exit_code, 0)
        process = self.box.spawn(script, lossless=True)
        process.detach()
        self.assertTrue(process.wait().success)


class PortTest(SharedBoxTestCase):
    def test_a_forward_reaches_a_server_inside_until_it_is_closed(self):
        self.box.files.write("/tmp/site/index.html", "page")
        self.addCleanup(self.box.spawn("httpd -f -p 127.0.0.1:8000 -h /tmp/site").kill)
        eventually(lambda: self.box.run("wget -qO- 127.0.0.1:8000").success)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self.box.forward(8000) as forward:
            with opener.open(forward.url) as reply:
                self.assertEqual(reply.read(), b"page")
            with self.assertRaises(hutch.HutchError) as caught:
                self.box.forward(8000, host_port=forward.host_port)
            self.assertEqual(caught.exception.code, "in_use")
        with self.assertRaises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", forward.host_port))


class ToolTest(SharedBoxTestCase):
    def test_a_tool_is_listed_and_called(self):
        tool, = (tool for tool in hutch.tools() if tool.name == "execute_command")
        self.assertIn("command", tool.input_schema["properties"])
        result = self.box.call_tool(tool.name, {"command": "echo $((6 * 7))"})
        self.assertEqual((result.is_error, "42" in result.text), (False, True))
        self.assertTrue(self.box.call_tool(tool.name, {"comand": "true"}).is_error)
        self.assertIn("/workspace", self.box.instructions)
