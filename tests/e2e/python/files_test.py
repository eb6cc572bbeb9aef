"""Files, searches and copies."""

import errno
import hashlib
import os
import tracemalloc
from pathlib import Path, PurePosixPath

import hutch
from support import SharedBoxTestCase


class FilesTest(SharedBoxTestCase):
    def setUp(self):
        super().setUp()
        self.files = self.box.files
        self.top = PurePosixPath("/workspace", self._testMethodName)
        self.files.mkdir(self.top)

    def test_write_read_list_rename_and_remove(self):
        path = self.top / "deep/é"
        self.files.write(path, "one\r\n", mode=0o600)
        self.files.write(path, b"two", append=True)
        self.assertEqual(self.files.read(path), "one\r\ntwo")
        self.assertEqual(self.files.read(path, text=False, offset=1, length=2), b"ne")
        info = self.files.stat(path)
        self.assertEqual((info.type, info.size, info.mode), ("file", 8, 0o600))
        self.assertEqual(int(info.modified), int(self.box.run(["stat", "-c%Y", path]).stdout))
        self.files.rename(path, self.top / "moved")
        self.assertEqual({entry.name for entry in self.files.list(self.top)}, {"deep", "moved"})
        self.assertEqual(self.files.realpath(self.top / "deep/../moved"), f"{self.top}/moved")
        self.files.remove(self.top, recursive=True)
        self.assertFalse(self.files.exists(self.top))

    def test_text_that_is_not_utf8_is_refused_instead_of_changed(self):
        self.files.write(self.top / "binary", b"\xff")
        with self.assertRaises(UnicodeDecodeError):
            self.files.read(self.top / "binary")

    def test_errors_are_pythons_own(self):
        file = self.top / "file"
        self.files.write(file, "", mode=0o600)
        cases = [
            (FileNotFoundError, errno.ENOENT, self.files.read, self.top / "missing"),
            (IsADirectoryError, errno.EISDIR, self.files.read, self.top),
            (NotADirectoryError, errno.ENOTDIR, self.files.list, file),
            (FileExistsError, errno.EEXIST, self.files.mkdir, self.top),
            (PermissionError, errno.EACCES, lambda path: self.files.read(path, user="agent"), file),
            (OSError, errno.ENOTEMPTY, self.files.remove, self.top),
            (FileExistsError, errno.EEXIST,
             lambda path: self.files.write(path, bytes(3 << 20), no_replace=True), file),
            (FileNotFoundError, errno.ENOENT,
             lambda path: self.files.copy_in(path, self.top), self.scratch / "missing"),
            (FileNotFoundError, errno.ENOENT,
             lambda path: self.files.copy_out(path, self.scratch), self.top / "missing"),
        ]
        for number, (kind, code, function, path) in enumerate(cases):
            with self.subTest(number):
                with self.assertRaises(OSError) as caught:
                    function(path)
                error = caught.exception
                self.assertEqual((type(error), error.errno, error.filename),
                                 (kind, code, str(path)))

    def test_a_conditional_write_takes_the_time_that_stat_gave(self):
        path = self.top / "file"
        self.files.write(path, "0")
        for _ in range(20):
            self.files.write(path, "1", expected_modified=self.files.stat(path).modified)
        with self.assertRaises(hutch.ConflictError):
            self.files.write(path, "2", expected_modified=self.files.stat(path).modified - 1)

    def test_a_file_larger_than_any_message_is_streamed_both_ways(self):
        block = os.urandom(1 << 20)
        expected = hashlib.md5(block * 33).hexdigest()
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        self.files.write(self.top / "large", (block for _ in range(33)))
        digest = hashlib.md5()
        for part in self.files.stream(self.top / "large"):
            digest.update(part)
        self.assertEqual(digest.hexdigest(), expected)
        self.assertLess(tracemalloc.get_traced_memory()[1], 12 << 20)

    def test_a_write_whose_source_fails_leaves_the_old_file(self):
        def parts():
            yield "new"
            raise KeyError("broken")

        self.files.write(self.top / "file", "old")
        with self.assertRaises(KeyError):
            self.files.write(self.top / "file", parts())
        for wrong in (None, 7, {"key": "value"}, [7], self.scratch):
            with self.assertRaises(TypeError):
                self.files.write(self.top / "file", wrong)
        self.assertEqual(self.files.read(self.top / "file"), "old")

    def test_search_finds_lines_and_names(self):
        self.files.write(self.top / "a.py", "one\nTwo\n")
        self.files.write(self.top / "b.txt", "two\n")
        found, = self.files.search("^two", self.top, ignore_case=True, globs=["*.py"]).files
        self.assertEqual([(line.number, line.text) for line in found.lines], [(2, "Two")])
        self.assertEqual(len(self.files.search(path=self.top).files), 2)

    def test_copies_follow_a_change_of_directory_and_name_what_they_leave_out(self):
        self.change_directory(self.scratch)
        Path("tree").mkdir()
        Path("tree/file").write_text("content")
        os.mkfifo("tree/fifo")
        with self.assertWarnsRegex(hutch.HutchWarning, "left out .*fifo") as caught:
            self.assertEqual(len(self.files.copy_in("tree", self.top / "tree")), 1)
        self.assertEqual(caught.filename, __file__)
        self.assertEqual(self.files.copy_out(self.top / "tree", Path("back")), [])
        self.assertEqual(Path("back/file").read_text(), "content")
