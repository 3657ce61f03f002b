"""What the core itself registers, through the same hooks as any plugin."""

from equallywrong.catalogue.hooks import hookimpl
from equallywrong.methods.analysis import Method
from equallywrong.methods.bayesian import POSTERIOR


@hookimpl
def equallywrong_methods() -> list[Method]:
    return [POSTERIOR]
