"""Named checks of any problem: `verify` runs them, and `checks` lists them for pytest."""

from equallywrong.testing.verification import Outcome, Verification, checks, verify

__all__ = ["Outcome", "Verification", "checks", "verify"]
