"""Measures of support for trees, as `--method` names them. The plugin's hook lists each."""
