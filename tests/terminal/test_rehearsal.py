"""The helper's errors are never shown, so only this would tell that it has stopped working."""

from glscluster.terminal.rehearsal import rehearse


def test_the_rehearsal_runs():
    rehearse()
