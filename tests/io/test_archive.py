import io
import stat
import struct
import zipfile

import pytest

from evalrs.errors import InputError
from evalrs.hosting.tasks.bundle import Bundle
from evalrs.io.archive import Archive, ArchiveLimits, unpack
from evalrs.io.source import Source
from tests.support.challenge_files import zipped


def archive_of(files, **options):
    return io.BytesIO(zipped(files, prefix="", **options))


def test_the_wrapping_folder_and_file_managers_clutter_are_dropped():
    files = {"run/": "", "run/a1.txt": "A", "run\\a2\\b.txt": "B", "__MACOSX/run/._a": "x", ".DS_Store": "x"}
    with Archive(archive_of(files)) as archive:
        assert archive.names == ["a1.txt", "a2/b.txt"]
        assert (archive.read("a2/b.txt"), archive.size("a1.txt")) == (b"B", 1)
    with Archive(archive_of(files), keep_wrapper=True) as archive:
        assert archive.names == ["run/a1.txt", "run/a2/b.txt"]


@pytest.mark.parametrize(
    "name", ["../out.txt", "a/../../out.txt", "..\\out.txt", "{root}/out.txt", "C:/out.txt"]
)
def test_a_path_that_leaves_the_folder_is_refused_before_anything_is_written(tmp_path, name):
    with pytest.raises(InputError, match="points outside"):
        unpack(archive_of({"a.txt": "fine", name.format(root=tmp_path): "x"}), tmp_path / "in")
    assert list(tmp_path.iterdir()) == []


def test_a_link_is_refused(tmp_path):
    entry = zipfile.ZipInfo("link")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(entry, "elsewhere")
    with pytest.raises(InputError, match=r"a\.zip holds 'link', a link"):
        Archive(tmp_path / "a.zip")


def test_a_link_already_in_the_folder_is_not_followed(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "in/sub").symlink_to(tmp_path / "out")
    with pytest.raises(InputError, match="empty folder"):
        unpack(archive_of({"a": "", "sub/b": ""}), tmp_path / "in")
    assert list((tmp_path / "out").iterdir()) == []


def test_limits_hold_at_their_edge():
    files = {"a": "12345", "b": "12345"}
    assert Archive(archive_of(files), limits=ArchiveLimits(max_bytes=10, max_files=2)).names == ["a", "b"]
    with pytest.raises(InputError, match="unpacks to"):
        Archive(archive_of(files), limits=ArchiveLimits(max_bytes=9))
    with pytest.raises(InputError, match="2 entries"):
        Archive(archive_of(files), limits=ArchiveLimits(max_files=1))


def test_an_extreme_ratio_is_refused_only_for_large_content():
    assert Archive(archive_of({"a": bytes(1 << 20)}, compression=zipfile.ZIP_DEFLATED)).names == ["a"]
    with pytest.raises(InputError, match="200 times"):
        Archive(archive_of({"a": bytes(17 << 20)}, compression=zipfile.ZIP_DEFLATED))


def test_an_entry_cannot_be_larger_than_it_says():
    content = bytearray(zipped({"a": bytes(1 << 20)}, compression=zipfile.ZIP_DEFLATED))
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 10)
    with pytest.raises(InputError, match="damaged"):
        Archive(io.BytesIO(content)).read("a")


def test_a_flipped_byte_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="damaged"):
        unpack(io.BytesIO(zipped({"a": "payload"}).replace(b"payload", b"paylord")), tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("content", [b"", b"<html>", zipped()[:-30]], ids=["empty", "page", "cut"])
def test_what_is_not_a_zip_is_named(content):
    with pytest.raises(InputError, match=r"upload\.zip is damaged, or is not a zip"):
        Archive(io.BytesIO(content), name="upload.zip")


def test_two_entries_of_one_name_are_refused():
    with pytest.raises(InputError, match="twice"):
        Archive(archive_of({"a": "1", "./a": "2"}))


def test_unpack_writes_the_files(tmp_path):
    unpack(archive_of({"top/a": "1", "top/sub/b": "2"}), tmp_path, keep_wrapper=True)
    assert [(tmp_path / name).read_text() for name in ("top/a", "top/sub/b")] == ["1", "2"]


@pytest.mark.parametrize("clutter", ["Thumbs.db", "desktop.ini", ".DS_Store", "__MACOSX/._a.csv", "._a.csv"])
def test_every_reader_of_zips_passes_over_the_same_clutter(tmp_path, clutter):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "user,item\n1,2\n")
        archive.writestr(clutter, b"\0\1")
    with Archive(path) as archive, Bundle(path) as bundle:
        assert archive.names == bundle.names == [part.member for part in Source.of(path).parts()] == ["a.csv"]
