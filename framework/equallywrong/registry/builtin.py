"""What the core itself registers, through the same hooks as any plugin."""

from equallywrong.methods.au import AU
from equallywrong.methods.bayesian import BAGGED, POSTERIOR
from equallywrong.methods.calibrated import CALIBRATED
from equallywrong.methods.maximised import AIC, BIC, BOOTSTRAP, ML
from equallywrong.methods.method import Method
from equallywrong.methods.pairwise_tests import KH, SH, VUONG
from equallywrong.methods.parametric import COX
from equallywrong.methods.per_site import PER_SITE
from equallywrong.registry.hooks import hookimpl


@hookimpl
def equallywrong_methods() -> list[Method]:
    return [
        POSTERIOR,
        CALIBRATED,
        BAGGED,
        ML,
        AIC,
        BIC,
        BOOTSTRAP,
        AU,
        KH,
        SH,
        VUONG,
        COX,
        PER_SITE,
    ]
