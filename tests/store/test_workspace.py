import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from cingulum.records.errors import InputError, StorageError
from cingulum.store.sources import absolute, local_copy
from cingulum.store.workspace import Workspace


def test_files_are_written_replaced_listed_and_deleted(anywhere):
    assert anywhere.files("a") == anywhere.children("a") == []
    for name in ("a/b/one", "a/two", "a/two", "ab/three"):
        anywhere.write(name, name.encode())
    assert (anywhere / "a").read("b/one") == b"a/b/one"
    assert (anywhere.files("a"), anywhere.children("a")) == (["b/one", "two"], ["b", "two"])
    for _ in range(2):
        anywhere.delete("a")
    assert anywhere.files() == ["ab/three"] and not anywhere.exists("a")
    anywhere.delete("ab/three")
    assert anywhere.files() == []
    with pytest.raises(FileNotFoundError):
        anywhere.read("a/two")


def test_of_racing_creators_exactly_one_wins(anywhere):
    with ThreadPoolExecutor(8) as pool:
        for name in "ab":
            won = list(pool.map(anywhere.create, [name] * 8, [bytes([n]) * 999 for n in range(8)]))
            assert sum(won) == 1 and anywhere.read(name) == bytes([won.index(True)]) * 999
    assert anywhere.files() == ["a", "b"]


def test_creating_below_a_file_is_an_error_and_not_a_lost_race(tmp_path):
    workspace = Workspace.open(tmp_path)
    workspace.write("log", b"")
    with pytest.raises(StorageError):
        workspace.create("log/1", b"entry")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    workspace = Workspace.open(tmp_path)
    workspace.write("file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="No space left"):
        workspace.write("file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", ["run[1]", "run*"])
def test_a_name_is_never_a_pattern(anywhere, name):
    for folder in (name, "run1"):
        anywhere.write(f"{folder}/scan/deep/slice", folder.encode())
    with local_copy(anywhere.path(f"{name}/scan")) as path:
        found = {p.relative_to(path).as_posix(): p.read_text() for p in path.rglob("slice")}
    assert found == {"deep/slice": name}
    (anywhere / name).delete("scan")
    assert anywhere.files() == ["run1/scan/deep/slice"]


def test_tables_and_json_come_back_and_damage_is_named(anywhere):
    table = pd.DataFrame({"person": pd.array(["007", None], dtype="string"), "age": [1.5, None]})
    anywhere.write_table("table", table)
    anywhere.write_json("json", {"é": [1, None]})
    pd.testing.assert_frame_equal(anywhere.read_table("table"), table)
    assert anywhere.read_json("json") == {"é": [1, None]}
    anywhere.write("json", b'{"cut')
    with pytest.raises(StorageError, match="json is damaged"):
        anywhere.read_json("json")


def test_a_local_copy_has_the_companions_that_exist(anywhere):
    anywhere.write("scan.img", b"voxels")
    anywhere.write("scan.hdr", b"header")
    companions = [anywhere.path("scan.hdr"), anywhere.path("scan.json")]
    with local_copy(anywhere.path("scan.img"), companions) as path:
        assert (path.read_bytes(), path.with_suffix(".hdr").read_bytes()) == (b"voxels", b"header")
    assert path.exists() != anywhere.uri.startswith("s3://")


def test_a_workspace_is_the_argument_else_the_variable_else_a_folder_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CINGULUM_WORKSPACE", raising=False)
    assert Workspace.open().uri == str(tmp_path / "workspace")
    monkeypatch.setenv("CINGULUM_WORKSPACE", "S3://test/prefix/")
    assert Workspace.open().uri == "s3://test/prefix"
    assert Workspace.open("a/../b/").uri == str(tmp_path / "b")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        Workspace.open("file")


@pytest.mark.parametrize("uri", ["gs://test", "s3://", "s3://key:hush@test", "s3://test?key=hush"])
def test_unusable_addresses_are_refused_without_repeating_a_secret(uri):
    with pytest.raises(InputError) as refusal:
        absolute(uri)
    assert "hush" not in str(refusal.value)
