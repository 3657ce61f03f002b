"""Statistics and methods in words, for readers of a figure or page who have no manual at hand."""

import re

_SUBJECTS = {
    "max": "some model",
    "min": "some model",
    "best": "the best model",
    "wrong": "a wrong model",
}
_OF_A_MODEL = {"mean": "mean support for {}", "top": "{} comes first"}
_NAMES = {
    "mean_max": "mean of the largest support",
    "mean_min": "mean of the smallest support",
    "alone": "the test keeps just one model",
    "best_alone": "the test keeps just the best model",
    "ml": "maximum likelihood",
    "au": "AU test",
    "kh": "KH test",
    "sh": "SH test",
    "aic": "AIC",
    "bic": "BIC",
    "vuong": "Vuong test",
    "cox": "Cox test",
}


def in_words(name: str) -> str:
    """Any other text is returned as it is."""
    if match := re.fullmatch(rf"({'|'.join(_SUBJECTS)})([<>])([\d.]+)", name):
        subject, sign, level = match.groups()
        return f"{_SUBJECTS[subject]} {'passes' if sign == '>' else 'falls below'} {level}"
    kind, _, model = name.partition(":")
    if model and kind in _OF_A_MODEL:
        return _OF_A_MODEL[kind].format(model)
    return _NAMES.get(name, name)
