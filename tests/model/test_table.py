import numpy as np
import pytest

from spamd.model.scorer import FeatureWeights
from spamd.model.table import TokenTable
from spamd.tokens.hashing import KEY_BITS


def test_keys_that_want_the_same_bucket_keep_their_own_sums():
    table = TokenTable(np.zeros(TokenTable.size_for(0), np.uint8))
    rng = np.random.default_rng(0)
    last = (1 << KEY_BITS) - 1  # these spill over the table's end
    keys = np.concatenate([rng.integers(1, last, table.room - 200), last - np.arange(100)])
    sums = rng.integers(1, 1000, (len(keys), 4)).astype(np.int32)
    table.fill(keys, sums)
    assert (table.look_up(keys) == sums).all()
    assert [table.row(key) for key in keys[-150:].tolist()] == sums[-150:].tolist()
    absent = last - np.arange(100, 200)
    assert not table.look_up(absent).any()
    assert table.row(last - 100) == [0, 0, 0, 0]
    assert (table.claim(keys) == table.find(keys)).all()


def test_a_table_with_no_empty_slot_is_an_error_and_no_endless_search():
    table = TokenTable(np.full(TokenTable.size_for(0), 255, np.uint8))
    with pytest.raises(ValueError, match="damaged"):
        table.row(5)


@pytest.mark.parametrize("sums", [[5, 0, 10, -1], [-1, 3, 10, 1]])
def test_sums_below_zero_are_an_error_and_no_score(sums):
    with pytest.raises(ValueError, match="damaged"):
        FeatureWeights(np.zeros(1, np.int16)).score(np.array([sums], np.int32), 9, 9)
