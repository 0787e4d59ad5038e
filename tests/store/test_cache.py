from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cingulum.records.errors import StorageError
from cingulum.store.cache import VolumeReader, cache_folder
from cingulum.store.volumes import encode_volume
from cingulum.store.workspace import Workspace

DATA = encode_volume(np.arange(24.0).reshape(2, 3, 4))
NAMES = [f"volumes/p{n}/scan.cgv" for n in range(5)]


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("node") / "cache"
    monkeypatch.setenv("CINGULUM_CACHE", str(folder))
    return folder


@pytest.fixture
def remote(s3_uri):
    workspace = Workspace.open(s3_uri)
    for name in NAMES:
        workspace.write(name, DATA)
    return workspace


def test_the_cache_serves_what_fits_its_bound_and_is_private(remote):
    read = VolumeReader(remote, cache_bytes=3 * len(DATA) + 1)
    assert [read(name) for name in NAMES * 2] == [DATA] * 10
    assert Workspace.open(cache_folder(remote)).files() == NAMES[:3]
    assert cache_folder(remote).stat().st_mode & 0o077 == 0
    remote.delete("volumes")
    assert [read(name) for name in NAMES[:3]] == [DATA] * 3
    with pytest.raises(StorageError, match=r"p3/scan\.cgv is gone"):
        read(NAMES[3])


def test_what_an_earlier_process_cached_counts_towards_the_bound(remote):
    held = Workspace.open(cache_folder(remote))
    held.write(NAMES[4], DATA)
    list(map(VolumeReader(remote, cache_bytes=2 * len(DATA)), NAMES))
    assert held.files() == [NAMES[0], NAMES[4]]


def test_a_damaged_copy_is_replaced_and_a_damaged_original_is_not_kept(remote):
    held, read = Workspace.open(cache_folder(remote)), VolumeReader(remote, cache_bytes=10**6)
    held.write(NAMES[0], DATA[:-1])
    remote.write(NAMES[1], DATA[:-1])
    assert read(NAMES[0]) == held.read(NAMES[0]) == DATA
    assert read(NAMES[1]) == DATA[:-1] and held.files() == NAMES[:1]


def test_a_cache_that_cannot_be_written_costs_no_volume(remote, cache):
    cache.touch()
    assert VolumeReader(remote, cache_bytes=10**6)(NAMES[0]) == DATA


def test_a_local_workspace_is_not_copied(tmp_path, cache):
    workspace = Workspace.open(tmp_path)
    workspace.write(NAMES[0], DATA)
    assert VolumeReader(workspace, cache_bytes=10**6)(NAMES[0]) == DATA and not cache.exists()


def test_racing_readers_fetch_each_volume_once_and_count_their_hits(proxy, remote):
    hits = []
    read = VolumeReader(remote, 10**6, hits.append)
    with ThreadPoolExecutor(4) as ranks:
        streams = list(ranks.map(lambda _: list(read.stream(NAMES * 3)), range(4)))
    assert streams == [[DATA] * 15] * 4
    fetched = [request.path for request in proxy.requests if request.method == "GET"]
    assert len(fetched) == len(set(fetched)) == hits.count(False) == 5 and hits.count(True) == 55


@pytest.mark.parametrize("room", [0, 1, 3, 9])
def test_the_foreseen_misses_are_those_that_happen(remote, room):
    hits, names = [], [NAMES[n] for n in (0, 1, 0, 2, 3, 3, 1, 4, 2, 4)]
    read = VolumeReader(remote, room * len(DATA) + 1, hits.append)
    read(NAMES[2])
    foreseen = read.will_miss(names, len(DATA))
    list(map(read, names))
    assert foreseen == [not hit for hit in hits[1:]]
