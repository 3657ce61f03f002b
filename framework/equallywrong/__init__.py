"""Predict, simulate and diagnose the overconfidence of Bayesian model selection.

`__init__.pyi` lists the public names. Each is imported on first use (Scientific Python's SPEC 1).
"""

import lazy_loader as lazy

__getattr__, __dir__, __all__ = lazy.attach_stub(__name__, __file__)
