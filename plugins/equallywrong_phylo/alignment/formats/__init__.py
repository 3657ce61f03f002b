"""One parser for each alignment format. A new one is listed in `alignment/reading.py`."""
