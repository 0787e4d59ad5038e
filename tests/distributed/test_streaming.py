from collections import Counter

import numpy as np
import pytest

from cingulum.distributed.embedded import embedded_ray
from cingulum.distributed.streaming import stream_volumes
from cingulum.records.errors import StorageError
from cingulum.store.cache import VolumeReader
from cingulum.store.volumes import encode_volume
from cingulum.store.workspace import Workspace

VOLUMES = {f"volumes/p{n}/scan": encode_volume(np.full((2, 3, 4), n)) for n in range(200)}
SIZE = max(map(len, VOLUMES.values()))


@pytest.mark.ray
def test_volumes_come_in_order_with_any_room_in_the_cache(s3_uri, tmp_path, monkeypatch):
    monkeypatch.setenv("CINGULUM_CACHE", str(tmp_path / "cache"))
    workspace, log = Workspace(s3_uri), tmp_path / "reads"
    for name, data in VOLUMES.items():
        workspace.write(name, data)
    names = [str(name) for name in np.random.default_rng(0).permutation([*VOLUMES] * 2)]

    def note(hit):
        with log.open("a") as file:
            file.write("h" if hit else "m")

    def reads(room):
        log.write_text("")
        streamed = stream_volumes(VolumeReader(workspace, room * SIZE, note), SIZE, names)
        assert list(map(bytes, streamed)) == [VOLUMES[name] for name in names]
        return Counter(log.read_text())

    with embedded_ray(1):
        assert not reads(0)
        partly = reads(40)
        held = len(list(tmp_path.glob("cache/*/volumes/*/scan")))
        assert 0 < held < 100 and partly.total() == 400
        assert reads(1000) == {"m": 200 - held, "h": 200 + held}
        with pytest.raises(StorageError, match="volumes/lost is gone"):
            list(stream_volumes(VolumeReader(workspace), SIZE, [*names, "volumes/lost"]))
