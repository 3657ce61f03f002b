"""The core's commands. Each is a thin call to a public function.

`--help` loads them all, so each imports in its own body what only it needs.
"""

from equallywrong.terminal.commands import diagnose, plugins, runs, theory

COMMANDS = (
    diagnose.diagnose_command,
    plugins.list_command,
    plugins.new_plugin_command,
    plugins.verify_command,
    runs.replay_command,
    runs.report_command,
    runs.run_command,
    theory.classify_command,
    theory.forecast_command,
    theory.reproduce_command,
)
