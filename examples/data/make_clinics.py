"""Write clinics.csv: simulated blood pressures of 600 patients in 20 clinics."""

import csv
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)
n, clinic = 600, np.arange(20).repeat(30)
age, size = rng.uniform(30, 80, n), rng.normal(size=n)
weight, waist = size + 0.2 * rng.normal(size=(2, n))  # Equally good measures of size.
smoking = rng.choice(["never", "former", "current"], n)
altitude, clinic_effect = rng.normal(size=(2, 20))[:, clinic]  # Altitude has no effect.
pressure = 105 + 0.4 * age + 4 * size + size**2 + 8 * (smoking == "current") + 5 * clinic_effect
columns = {
    "patient": [f"P{i + 1:03d}" for i in range(n)],
    "clinic": [f"C{g + 1:02d}" for g in clinic],
    "age": age.round().astype(int),
    "weight": (80 + 12 * weight).round(1),
    "waist": (92 + 10 * waist).round(1),
    "smoking": smoking,
    "sleep": rng.normal(7, 1, n).round(1),
    "altitude": (600 + 200 * altitude).round().astype(int),
    "pressure": (pressure + 8 * rng.normal(size=n)).round().astype(int),
}
with Path(__file__).with_name("clinics.csv").open("w", newline="") as file:
    csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
