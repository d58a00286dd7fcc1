"""Output files: whole or not at all, with the old file's access, and never over a shell's."""

import contextlib
import multiprocessing
import os
import signal
import stat
import sys
import zipfile
from pathlib import Path

import pytest

from war_env import InputError
from war_env.files import atomic_write, check_writable, write_text

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755])
def test_a_rewrite_keeps_the_mode_even_in_its_temporary_file(mode, tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("old")
    file.chmod(mode)
    link.symlink_to(file)
    with atomic_write(link) as temporary:
        assert stat.S_IMODE(os.fstat(temporary.fileno()).st_mode) == mode
        temporary.write(b"new")
    assert (stat.S_IMODE(file.stat().st_mode), file.read_text()) == (mode, "new")
    assert link.is_symlink()


def test_a_rewrite_keeps_the_owner(tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    write_text(file := tmp_path / "file", "old")
    os.chown(file, 123, 456)
    write_text(file, "new")
    assert (file.stat().st_uid, file.stat().st_gid) == (123, 456)


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_text(tmp_path / "ours", "")
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_descriptor_is_added_to_by_any_name(tmp_path):
    log, link = tmp_path / "log", tmp_path / "link"
    log.write_text("old ")
    with log.open("a") as opened:
        link.symlink_to(name := f"/dev/fd/{opened.fileno()}")
        for path in (name, link):
            check_writable(path)
            write_text(path, "new ")
    assert log.read_text() == "old new new "


def test_a_descriptor_that_is_for_reading_is_refused(tmp_path):
    (tmp_path / "input").write_text("old")
    with (tmp_path / "input").open() as opened, pytest.raises(InputError, match="cannot write"):
        check_writable(f"/dev/fd/{opened.fileno()}")


def test_a_zip_survives_a_stream_that_appends(tmp_path):
    with (tmp_path / "log").open("ab") as opened:
        for path in ("/dev/null", f"/dev/fd/{opened.fileno()}"):
            with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
                archive.writestr("member", "content")
    assert zipfile.ZipFile(tmp_path / "log").read("member") == b"content"


@pytest.mark.parametrize("write", [check_writable, lambda path: write_text(path, "")])
@pytest.mark.parametrize("name", ["x" * 300, "x" * 300 + "/y", "loop", "a\0b", "no/file", "."])
def test_an_impossible_name_is_refused(write, name, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match="cannot write"):
        write(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["loop"]


def test_the_temporary_file_of_a_killed_writer_is_cleared_and_a_live_one_is_not(tmp_path):
    def killed():
        with atomic_write(tmp_path / "lost"):
            os.kill(os.getpid(), signal.SIGKILL)

    (child := multiprocessing.get_context("fork").Process(target=killed)).start()
    child.join()
    (left,) = tmp_path.iterdir()
    (tmp_path / ".essay.draft").touch()
    with atomic_write(tmp_path / "slow"):
        assert not left.exists()
        write_text(tmp_path / "quick", "")
    assert {path.name for path in tmp_path.iterdir()} == {".essay.draft", "slow", "quick"}


def test_a_temporary_file_that_is_cleared_before_it_is_locked_is_begun_again(tmp_path, monkeypatch):
    def late(file, mode):
        monkeypatch.undo()
        check_writable(tmp_path / "other")
        assert not list(tmp_path.iterdir())

    monkeypatch.setattr("fcntl.flock", late)
    write_text(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


@pytest.mark.parametrize(("refusals", "kept"), [(3, "new"), (1000, "old")])
def test_a_file_that_is_open_on_windows_is_waited_for(refusals, kept, tmp_path, monkeypatch):
    def replace(temporary, path):
        if len(pauses) < refusals:
            raise PermissionError(13, "Access is denied")
        os.rename(temporary, path)  # noqa: PTH104

    (file := tmp_path / "file").write_text("old")
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match="denied") if kept == "old" else contextlib.nullcontext():
        write_text(file, "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == [kept]


def test_text_with_a_path_that_is_not_utf8_is_written(tmp_path):
    write_text(tmp_path / "file", "caf\udce9")
    assert (tmp_path / "file").read_text() == r"caf\udce9"
