"""Commands: their results, their input and their output."""

import io
import itertools
import math
import os
import pickle
import time
import tracemalloc
from pathlib import Path

import hutch
from support import SharedBoxTestCase, embedded_only, eventually, is_running


class ResultTest(SharedBoxTestCase):
    def test_a_shell_line_gives_its_output_and_exit_code(self):
        result = self.box.run("echo hi; echo oops >&2; exit 3")
        self.assertEqual((result.stdout, result.stderr), ("hi\n", "oops\n"))
        self.assertEqual((result.exit_code, result.success, result.timed_out), (3, False, False))
        self.assertEqual(pickle.loads(pickle.dumps(result)), result)

    def test_no_shell_reads_a_list_or_a_path(self):
        self.assertEqual(self.box.run(["echo", "$HOME; a", Path("b")]).stdout, "$HOME; a b\n")
        self.assertTrue(self.box.run(Path("true; true")).not_started)

    def test_keywords_reach_the_command(self):
        result = self.box.run("echo $A $PWD; id -un >&2", env={"A": "é"}, cwd=Path("/tmp"),
                              user="agent", merge_stderr=True, timeout=None)
        self.assertEqual(result.stdout, "é /tmp\nagent\n")

    def test_times_are_seconds(self):
        result = self.box.run("sleep 600", timeout=0.2)
        self.assertEqual((result.timed_out, result.exit_code), (True, 124))
        self.assertTrue(0.15 < result.execution_time < 100, result.execution_time)
        self.assertTrue(self.box.run("sleep 600", timeout=1e-6).timed_out)
        self.assertTrue(self.box.run("sleep 0.01", timeout=math.inf).success)
        config = hutch.check_options(timeout=5, idle_timeout=600, pids_limit=7).config
        self.assertEqual([config[key] for key in ("timeout", "idleTimeout", "pidsLimit")],
                         [5000, 600000, 7])

    def test_text_replaces_what_is_not_utf8_and_bytes_keep_it(self):
        self.assertEqual(self.box.run(r"printf 'a\377b'").stdout, "a\ufffdb")
        self.assertEqual(self.box.run(r"printf 'a\377b'", text=False).stdout, b"a\xffb")

    def test_output_that_was_cut_cannot_be_taken_for_the_whole(self):
        result = self.box.run("printf 0123456789; printf ok >&2", max_retained_bytes=4)
        with self.assertRaisesRegex(hutch.TruncatedError, "first 6 bytes of stdout"):
            result.stdout
        self.assertEqual((result.stdout_tail, result.stderr), ("6789", "ok"))
        with self.assertRaises(hutch.TruncatedError):
            self.box.run("head -c 1048577 /dev/zero >&2").stderr

    def test_wrong_arguments_are_refused(self):
        with self.assertRaisesRegex(TypeError, "'timout'; did you mean 'timeout'"):
            self.box.run("true", timout=1)
        with self.assertRaisesRegex(TypeError, "did you mean 'network'"):
            hutch.Sandbox(netwrok="none")
        with self.assertRaisesRegex(TypeError, "mean the same"):
            hutch.Sandbox(from_checkpoint="a", seed_checkpoint_name="b")
        with self.assertRaisesRegex(TypeError, "number of seconds"):
            self.box.run("true", timeout="5s")
        for keywords in ({"timeout": -1}, {"timeout": math.nan}, {"rows": 10**30},
                         {"cwd": "\udc80"}, {"env": {"A": "a\0b"}}, {"env": {"A": "x" * 2**25}}):
            with self.assertRaises(ValueError):
                self.box.run("true", **keywords)
        self.assertTrue(self.box.run("true").success)

    def test_an_error_has_its_code_and_reason_also_in_another_process(self):
        with self.assertRaises(hutch.InvalidError) as caught:
            hutch.Sandbox(memory="much")
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((type(error), error.code, error.reason, str(error)),
                         (hutch.InvalidError, "invalid", "bad_option_value", str(caught.exception)))


class InputTest(SharedBoxTestCase):
    def test_input_is_text_bytes_a_file_or_parts(self):
        for source in ("aé", "aé".encode(), bytearray("aé".encode()), io.StringIO("aé"),
                       io.BytesIO("aé".encode()), iter(["a", b"", "é".encode()])):
            self.assertEqual(self.box.run("cat", stdin=source).stdout, "aé")
        self.assertEqual(self.box.run("cat").stdout, "")

    def test_large_input_flows_while_the_output_is_read(self):
        data = os.urandom(5 << 20)
        parts = []
        self.box.run("cat", stdin=data, text=False, on_stdout=parts.append)
        self.assertTrue(b"".join(parts) == data)

    def test_a_command_may_leave_its_input_unread(self):
        self.assertEqual(self.box.run("head -c 3", stdin=itertools.repeat("x" * 999)).stdout, "xxx")
        read_end, write_end = os.pipe()
        with open(read_end, "rb") as silent, open(write_end, "wb", buffering=0) as writer:
            writer.write(b"line\n")
            self.assertEqual(self.box.run("head -n 1", stdin=silent).stdout, "line\n")

    def test_input_that_fails_is_not_taken_for_its_end(self):
        def parts():
            yield "start"
            raise KeyError("broken")

        with self.assertRaisesRegex(KeyError, "broken"):
            self.box.run("cat; touch /tmp/took-all", stdin=parts())
        self.assertFalse(self.box.files.exists("/tmp/took-all"))


class StreamTest(SharedBoxTestCase):
    def test_callbacks_get_each_stream(self):
        out, err = [], []
        result = self.box.run("echo a; echo b >&2", on_stdout=out.append, on_stderr=err.append)
        self.assertEqual((out, err, result.stdout), (["a\n"], ["b\n"], "a\n"))

    def test_a_character_survives_a_split_between_pieces(self):
        script = r"printf 'a\303'; until [ -e /tmp/go ]; do sleep 0.01; done; printf '\251\303'"
        with self.box.stream(script) as stream:
            self.assertEqual(next(stream).data, "a")
            self.box.files.write("/tmp/go", "")
            self.assertEqual("".join(output.data for output in stream), "é\ufffd")
        self.assertTrue(stream.result.success)

    def test_leaving_a_stream_ends_its_command(self):
        with self.box.stream("echo up; sleep 601") as stream:
            next(stream)
        self.assertFalse(is_running(self.box, "sleep 601"))
        with self.assertRaisesRegex(hutch.HutchError, "not read to its end"):
            stream.result
        for _ in self.box.stream("echo up; sleep 602"):
            eventually(lambda: is_running(self.box, "sleep 602"))
            break
        eventually(lambda: not is_running(self.box, "sleep 602"))

    def test_a_callback_that_raises_ends_the_command(self):
        with self.assertRaises(ZeroDivisionError):
            self.box.run("echo up; sleep 603", on_stdout=lambda _: 1 / 0)
        self.assertFalse(is_running(self.box, "sleep 603"))

    def test_a_callback_can_use_the_sandbox(self):
        seen = []
        self.box.run("echo pwd", on_stdout=lambda line: seen.append(self.box.run(line).stdout))
        self.assertEqual(seen, ["/workspace\n"])

    @embedded_only
    def test_a_slow_reader_holds_up_its_own_command_and_needs_little_memory(self):
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        script = "head -c 30000000 /dev/zero; touch /tmp/all-sent"
        with self.box.stream(script, text=False, max_retained_bytes=0) as stream:
            count = len(next(stream).data)
            time.sleep(0.5)
            self.assertFalse(self.box.files.exists("/tmp/all-sent"))
            count += sum(len(output.data) for output in stream)
        self.assertEqual(count, 30000000)
        self.assertLess(tracemalloc.get_traced_memory()[1], 8 << 20)
