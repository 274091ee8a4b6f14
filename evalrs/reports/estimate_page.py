"""What the page shows of off-policy estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from evalrs.io.wording import count, typeset, typeset_lift
from evalrs.notes import infos_among, warnings_among
from evalrs.reports import estimate_text
from evalrs.reports.bars import BarRow, Panel, PlottedValue, on_one_scale
from evalrs.reports.reported_model import p_text
from evalrs.reports.verdict import Statement
from evalrs.results.differences import Difference, Differences
from evalrs.results.pairing import why_unpaired
from evalrs.results.policy_estimate import PolicyEstimate, SliceValue, slice_values
from evalrs.results.result import SNIPS

_signed = partial(typeset, signed=True)


@dataclass(frozen=True, eq=False)
class PolicySection:
    """One policy against the logging policy."""

    estimate: PolicyEstimate

    @cached_property
    def figures(self) -> dict[str, Any]:
        return self.estimate.to_dict()

    @cached_property
    def slices(self) -> list[SliceValue]:
        return [] if estimate_text.is_the_logged(self.figures) else slice_values(self.estimate)

    @property
    def outcome(self) -> str:
        return estimate_text.outcome(self.estimate, self.figures)

    @property
    def introduction(self) -> str:
        return f"Estimated from {estimate_text.size_of(self.figures)} in {self.estimate.data.name}."

    @property
    def points(self) -> list[Statement]:
        return estimate_text.opening(self.figures, self.slices)

    @property
    def warnings(self) -> list[str]:
        return [note.shareable for note in warnings_among(self.estimate.remarks)]

    @property
    def remarks(self) -> list[str]:
        notes = [note.shareable for note in infos_among(self.estimate.remarks)]
        return [*estimate_text.method(self.figures), *notes]

    @property
    def estimators(self) -> list[BarRow]:
        rows = []
        for name, value, low, high in estimate_text.estimators(self.figures):
            lane = PlottedValue(None, value, low, high, tick=self.figures["logged"], show=typeset)
            rows.append(BarRow(name, estimate_text.MEANINGS[name], [lane]))
        return on_one_scale(rows)

    @property
    def panels(self) -> list[Panel]:
        by_column: dict[str, list[BarRow]] = {}
        for part in self.slices:
            about = f"{count(part.rows, 'row')}, {part.effective_clicks:,.1f} effective clicks"
            by_column.setdefault(part.slice.by, []).append(
                BarRow(part.slice.name, about, [_lane(part.difference)])
            )
        return [Panel(column, "", on_one_scale(rows)) for column, rows in by_column.items()]


def pair_rows(estimates: Mapping[str, PolicyEstimate]) -> list[BarRow]:
    """Return each later policy against the first, as `compare` judges them. Those of other logs are left out."""
    first, *others = estimates
    paired = [name for name in others if not why_unpaired(estimates[first], estimates[name])]
    if not paired:
        return []
    differences = Differences({name: [estimates[name]] for name in (first, *paired)})
    found: Sequence[Difference | None] = [differences.of(SNIPS, name, first) for name in paired]
    return on_one_scale([BarRow(row.model, f"against {first}", [_lane(row)]) for row in found if row])


def _lane(row: Difference) -> PlottedValue:
    values = f"{typeset(row.baseline)} → {typeset(row.value)}"
    note = "; ".join(filter(None, (values, typeset_lift(row.lift), p_text(row.p_adjusted))))
    return PlottedValue(None, row.difference, row.low, row.high, note=note, flag=row.verdict, show=_signed)
