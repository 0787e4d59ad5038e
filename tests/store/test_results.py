import pytest

from cingulum.records.errors import StorageError
from cingulum.records.lineage import CohortRef, Lineage
from cingulum.store.results import Result

LINEAGE = Lineage.of("pretraining", ["a:1"], [CohortRef(name="a", version="1", licence="open")])


def test_a_result_can_be_audited_once_begun_and_counts_once_finished(anywhere):
    result = Result.of(anywhere, "pretrain", {"seed": 0})
    assert Result.every(anywhere) == []
    result.begin(LINEAGE)
    result.folder.write("model/lineage.json", b"{}")
    assert Result.every(anywhere) == [result] and result.lineage() == LINEAGE
    assert not result.complete
    result.finish({"steps": 3})
    assert Result.of(anywhere, "pretrain", {"seed": 0}).summary() == {"steps": 3}
    assert result.complete and not Result.of(anywhere, "pretrain", {"seed": 1}).complete


def test_a_result_of_a_newer_format_is_refused(anywhere):
    result = Result.of(anywhere, "pretrain")
    result.folder.write_json("result.json", {"format": 2, "summary": {}})
    with pytest.raises(StorageError, match="newer Cingulum"):
        result.summary()
