"""The centres of spherical k-means (Dhillon and Modha 2001)."""

from __future__ import annotations

from .. import _primitives as primitives
from .._arrays import Array, namespace
from .._primitives import Scales, Step, Tally
from .._rows import weighted_total
from ._form import Form


class Directions:
    """As `primitives.Centers`, with each mean taken back to the unit sphere."""

    def __init__(self, start: Array, scales: Scales, form: Form, n_rows: int) -> None:
        self._means, self._form = primitives.centers(start, scales, False, n_rows), form
        self.stored, self.current = start, form.point(start)
        self._proposed = self.stored, self.current

    def propose(self, tally: Tally) -> Step:
        xp, means = namespace(self.current), self._means
        means.current[...] = self.current
        step, weight = means.propose(tally), primitives.to_float(tally.weights, means.scales.weights)[0]
        stored = xp.where(weight > 0, self._form.stored(means.proposed, self.current), self.stored)
        points, each = self._form.point(stored), xp.arange(stored.shape[0], dtype=xp.int32)
        self._proposed = stored, points
        # A cluster costs its spread about its mean, plus its weight times the squared gap from there to its centre.
        kept = weighted_total(primitives.paired(points, means.proposed, each), weight[:, 0])
        shift = primitives.total(primitives.paired(points, self.current, each))
        return step._replace(shift=float(shift), drop=max(0.0, step.drop - float(kept)))

    def accept(self) -> None:
        self.stored, self.current = self._proposed
