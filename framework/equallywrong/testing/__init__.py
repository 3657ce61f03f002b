"""Named checks for any problem: as the call `verify`, or as cases for a plugin's own tests.

```python
@pytest.mark.parametrize("check", checks(PROBLEM), ids=str)
def test_problem(check):
    check()
```
"""

from equallywrong.testing.verification import Outcome, Verification, checks, verify

__all__ = ["Outcome", "Verification", "checks", "verify"]
