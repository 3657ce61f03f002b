import pytest

import equallywrong as ew


@pytest.mark.parametrize("seed", range(4))
def test_the_orders_of_the_terms_are_seen_at_any_seed(seed):
    (table,) = ew.reproduce("yang-zhu/table-s1", seed=seed)
    assert {finding.status for finding in table.findings} == {"agrees"}
