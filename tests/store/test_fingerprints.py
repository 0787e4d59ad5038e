import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.records.errors import StorageError
from cingulum.store import fingerprints, listing
from cingulum.store.fingerprints import Unusable, fingerprint_all, snapshot
from cingulum.store.listing import Source, survey
from cingulum.store.workspace import Workspace


@pytest.fixture(params=["local", "s3"])
def raw(request, tmp_path):
    """A place for source files."""
    remote = request.param == "s3"
    return Workspace.open(request.getfixturevalue("s3_uri") if remote else tmp_path / "raw")


@pytest.fixture
def look(tmp_path):
    workspace = Workspace.open(tmp_path / "workspace")
    return lambda source: fingerprint_all(workspace, [source], map)[source]


def test_a_known_source_is_not_read_again(raw, look, monkeypatch):
    raw.write("a.nii", b"one")
    first = look(Source(raw.path("a.nii")))
    monkeypatch.setattr(fingerprints, "_digest", None)
    assert look(Source(raw.path("a.nii"))) == first


def test_content_counts_and_place_does_not(raw, look):
    for name, data in {"a.nii": b"one", "x [1]/b.nii": b"one", "a.nii.gz": b"one"}.items():
        raw.write(name, data)
    first = look(Source(raw.path("a.nii")))
    assert look(Source(raw.path("x [1]/b.nii"))) == first
    assert look(Source(raw.path("a.nii.gz"))).whole != first.whole
    raw.write("a.nii", b"two")
    assert look(Source(raw.path("a.nii"))).image != first.image


def test_an_edit_that_keeps_size_and_time_is_seen(tmp_path, look):
    path, seen = tmp_path / "a.nii", set()
    for text in "abcde":
        path.write_text(text)
        os.utime(path, ns=(1, 1))
        seen.add(look(Source(str(path))))
    assert len(seen) == 5


def test_a_sidecar_changes_the_whole_but_not_the_image(raw, look):
    source = Source(raw.path("a.nii"), (raw.path("a.json"),))
    raw.write("a.nii", b"one")
    seen = [look(source)]
    for text in (b"{1}", b"{2}"):
        raw.write("a.json", text)
        seen.append(look(source))
    assert len({value.whole for value in seen}) == 3
    assert len({value.image for value in seen}) == 1


def test_every_file_of_a_folder_counts_and_no_neighbour_does(raw, look):
    source = Source(raw.path("series"))
    raw.write("series/1.dcm", b"one")
    first = look(source)
    for neighbour in ("series2/1.dcm", "series-b/1.dcm", "series.txt", "series/.DS_Store"):
        raw.write(neighbour, b"other")
    assert look(source) == first
    raw.write("series/deep/2.dcm", b"two")
    second = look(source)
    assert second != first
    with snapshot(source, second) as copy:
        assert Path(copy, "deep/2.dcm").read_bytes() == b"two"


def test_a_missing_source_is_not_remembered(raw, look):
    source = Source(raw.path("a.nii"), (raw.path("a.json"),))
    raw.write("a.json", b"{}")
    assert look(source) == Unusable(f"Missing file: there is nothing at {source.uri}")
    raw.write("a.nii", b"one")
    assert not isinstance(look(source), Unusable)


def test_a_missing_bucket_is_an_error_that_names_it(s3_uri, look):
    with pytest.raises(StorageError, match="s3://mistyped"):
        look(Source("s3://mistyped/a.nii"))


def test_a_source_that_changes_under_the_job_is_refused(raw, look):
    source = Source(raw.path("a.nii"))
    raw.write("a.nii", b"one")
    expected = look(source)
    raw.write("a.nii", b"two")
    with pytest.raises(StorageError, match="changed while"), snapshot(source, expected):
        pass


def test_an_oversized_source_is_not_read(tmp_path, look):
    with (tmp_path / "huge.nii").open("wb") as file:
        file.truncate(fingerprints.MAX_BYTES + 1)
    assert look(Source(str(tmp_path / "huge.nii"))).reason.startswith("Too large")


def test_much_reading_goes_to_the_mapper(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "_WORTH_SPREADING", 0)
    (tmp_path / "a.nii").write_text("one")
    sent = []

    def mapper(function, items):
        sent.extend(items)
        return map(function, items)

    for _ in range(2):
        fingerprint_all(Workspace.open(tmp_path / "w"), [Source(str(tmp_path / "a.nii"))], mapper)
    assert len(sent) == 1


def test_s3_sources_share_a_listing_unless_it_is_crowded(s3_uri, monkeypatch):
    raw = Workspace.open(s3_uri)
    names = [f"{cohort}/sub-{n}/t1.nii" for cohort in "ab" for n in (1, 10, 2)]
    for name in (*names, *(f"clutter/{n}" for n in range(12))):
        raw.write(name, name.encode())
    sources = [Source(raw.path(name)) for name in (*names, "a/sub-3/t1.nii")]
    prefixes, objects = [], listing._objects
    monkeypatch.setattr(listing, "_objects", lambda *a: prefixes.append(a[2]) or objects(*a))
    together = survey(sources)
    assert len(prefixes) == 1
    assert [[f.size for f in together[s]] for s in sources] == [[len(n)] for n in names] + [[]]
    monkeypatch.setattr(listing, "_PAGE", 2)
    monkeypatch.setattr(listing, "_KEYS_PER_SOURCE", 1)
    assert survey(sources) == together
    assert len(prefixes) == 4


@given(st.lists(st.binary(max_size=3), min_size=2, max_size=5))
def test_fingerprints_are_equal_exactly_when_the_bytes_are(contents):
    with tempfile.TemporaryDirectory() as folder:
        sources = [Source(f"{folder}/{n}.nii") for n in range(len(contents))]
        for source, content in zip(sources, contents, strict=True):
            Path(source.uri).write_bytes(content)
        found = fingerprint_all(Workspace(f"{folder}/w"), sources, map)
    pairs = {(content, found[source]) for source, content in zip(sources, contents, strict=True)}
    assert len(pairs) == len(set(contents)) == len(set(found.values()))
