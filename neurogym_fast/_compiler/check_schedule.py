"""Which planned trials are compared with the Python loop.

The first trials of each path are. So are its next whenever the plan's age has doubled, and after an edit. A
check costs as much as several hundred planned trials, so these later ones have a budget.
"""

from neurogym_fast._runtime.program import Code

FIRST_TRIALS = 3  # of each path
_TRIALS_PER_CHECK = 1 << 15  # the budget, once the free checks are spent
_FREE_CHECKS, _FREE_EDITS = 32, 8
_LONGEST_GAP = 1 << 16  # trials between two checks, on average over the paths
_FIRST_BATCH = 16  # in many columns, the trials of each that it has no later checks for


class Checks:
    """The checks of one plan. Its age counts the trials of one column, through all seeds.

    Attributes:
        counts: The checks that each leaf has passed.
    """

    def __init__(self, code: Code) -> None:
        self.code = code
        self.counts: list[int] = []
        self._later = self._edits = 0
        self._all_due = False

    def passed(self, leaf: int, trial: int, all_columns: int, plans: int) -> None:
        """Note that a trial of this leaf has matched the loop. So many plans share the columns."""
        code, columns = self.code, all_columns // plans
        if not any(self.counts):
            code.birth, code.rest = trial - 1, min(all_columns, _FIRST_BATCH)
            if plans > _FREE_CHECKS:
                code.rest = _TRIALS_PER_CHECK // columns
        self.counts[leaf] += 1
        age = max(1, trial - code.birth)
        due = min(1 << age.bit_length(), age + 1 + _LONGEST_GAP * len(self.counts) // columns)
        code.set_checks(leaf, max(0, FIRST_TRIALS - self.counts[leaf]), due)
        self._all_due = False
        if self.counts[leaf] > FIRST_TRIALS:
            self._later += 1
            code.rest = (self._later + 1 - _FREE_CHECKS // plans) * _TRIALS_PER_CHECK // columns

    def after_edit(self, trial: int, columns: int) -> None:
        """Make all leaves due. The first goes beyond the budget, unless edits come with every batch."""
        code = self.code
        if self._edits < _FREE_EDITS + (trial - code.birth) * columns // _TRIALS_PER_CHECK:
            self._edits, code.rest = self._edits + 1, -(1 << 62)
        if not self._all_due:
            self._all_due = True
            for leaf, count in enumerate(self.counts):
                code.set_checks(leaf, max(0, FIRST_TRIALS - count), -(1 << 62))
