"""Every case of Yang and Zhu's Fig. 2 and Table S1, as points and lines in three dimensions.

The truth is N(0, I). A model's divergence is half its squared distance from the origin, so the
figure's geometry is exact.
"""

import numpy as np

from equallywrong import Comparison, Normal, Problem, Setting, Theory
from equallywrong_gaussian.balance import CITATION
from equallywrong_gaussian.means import NormalMean
from equallywrong_gaussian.truth import StandardNormal

CASES = {
    "A1": ("the same point, right", Theory("good")),
    "A2": ("the same point, wrong", Theory("good")),
    "A3": ("overlapping intervals, right", Theory("good")),
    "A4": ("overlapping intervals, wrong", Theory("good")),
    "B1": ("lines that cross at the best fit, right", Theory("bad")),
    "B2": ("half-lines that meet at the best fit, right", Theory("bad")),
    "B3": ("lines that cross at the best fit, wrong", Theory("bad")),
    "B4": ("half-lines that meet at the best fit, wrong", Theory("bad")),
    "C1": ("two points", Theory("ugly")),
    "C2": ("lines that never meet", Theory("ugly")),
    "C3": ("lines that cross away from their best fits", Theory("ugly")),
    "C4": ("half-lines that meet away from their best fits", Theory("ugly")),
    "point-on-line": ("a point, and a line through it", Theory("decided", "H1")),
    "point-off-line": ("a point, and a line equally far away", Theory("ugly")),
}


def gaussian_lines(case: str, distance: float, angle: float) -> Comparison:
    half = np.radians(angle) / 2
    fan = [np.array([side * np.sin(half), np.cos(half), 0]) for side in (-1, 1)]
    parallel = [np.array([0.0, 1, 0])] * 2
    truth, above = np.zeros(3), np.array([0, 0, distance])
    apex = np.array([0, -distance / np.sin(half), 0])
    line, ray = Normal(0, 1), Normal(0, 1, low=0)
    intervals = Normal(0, 1, -0.5, 0.5), Normal(0, 1, -2, 2)
    origins, directions, priors = {
        "A1": ([truth] * 2, parallel, [None] * 2),
        "A2": ([above] * 2, parallel, [None] * 2),
        "A3": ([truth] * 2, parallel, intervals),
        "A4": ([above] * 2, parallel, intervals),
        "B1": ([truth] * 2, fan, [line] * 2),
        "B2": ([truth] * 2, fan, [ray] * 2),
        "B3": ([above] * 2, fan, [line] * 2),
        "B4": ([above] * 2, fan, [ray] * 2),
        "C1": ([above, -above], parallel, [None] * 2),
        "C2": ([above, -above], parallel, [line] * 2),
        "C3": ([apex] * 2, fan, [line] * 2),
        "C4": ([apex] * 2, fan, [ray] * 2),
        "point-on-line": ([above] * 2, parallel, [None, line]),
        "point-off-line": ([above, -above], parallel, [None, line]),
    }[case]
    models = [NormalMean(f"H{k + 1}", priors[k], 1.0, origins[k], directions[k]) for k in (0, 1)]
    return Comparison(StandardNormal(3), models, sizes=(1000, 100_000), theory=CASES[case][1])


GAUSSIAN_LINES = Problem(
    "gaussian-lines",
    "A multivariate mean on points, lines and half-lines: the geometry of every class.",
    gaussian_lines,
    [
        Setting("case", "C3", "The case of the paper's Fig. 2 or Table S1.", tuple(CASES)),
        Setting(
            "distance",
            0.5,
            "How far wrong models lie from the truth.",
            "[0.001, 100]",
            typical=(0.1, 2),
        ),
        Setting("angle", 90.0, "Degrees between lines that meet.", "[1, 179]", typical=(20, 160)),
    ],
    f"{CITATION}, Fig. 2 and Table S1",
)
