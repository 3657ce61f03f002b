from equallywrong.errors import ComputationError, InputError, unknown

__all__ = ["ComputationError", "InputError", "unknown"]
