"""What was asked, on which data, how the models were run, and what to know before trusting the numbers."""

from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

from evalrs.io.wording import count, percent, plural
from evalrs.notes import Note, infos_among, warnings_among
from evalrs.reports.chapters import Chapter
from evalrs.reports.reported_model import ReportedModel, number
from evalrs.results.protocol import protocol_facts
from evalrs.results.result import ranked_among
from evalrs.results.words import tested

_TASKS = {
    "NextItem": "guess the next item of a session",
    "NextBasket": "guess what is in each user's next basket",
    "CompleteBasket": "guess what is missing from a basket",
    "SimilarItems": "find the items that go with a given one",
}
_HELD_OUT = {
    "Bootstrap": "one random item of each user in a sample",
    "UserKFold": "random items of each user",
    "RandomHoldout": "random items of each user",
    "LeaveLastN": "what each user had last",
    "TimeCut": "all that happened from one moment on",
    "RollingWindows": "all that happened in each of the last windows of time",
    "Given": "the test rows that came with the data",
    "NextItem": "the test sessions, to be revealed one event at a time",
    "NextBasket": "each user's next basket",
    "CompleteBasket": "random items of the test baskets",
    "Impressions": "the impressions from one moment on",
    "ColdItems": "all the events of some items",
    "SimilarItems": "which items go together in the test rows",
}


def introduction(subject: ReportedModel) -> str:
    """The task, the data and the split."""
    record = subject.record
    kind = str(record.split.get("kind", ""))
    task = _TASKS.get(kind, f"recommend items for each {subject.row}")
    # Sessions may stand in for users.
    counts = [
        count(size, noun)
        for noun, size in record.data.sizes.items()
        if noun != "user" or subject.unit == "user"
    ]
    sizes = f": {', '.join(counts)}" if counts else ""
    split = "The lists were scored as they were saved" if subject.has_users else "The file names no split"
    if kind:
        split = f"The split held out {_HELD_OUT[kind]}" if kind in _HELD_OUT else f"The split is {kind}"
    users = subject.estimates.users
    folds = len(record.folds)
    size = count(users, "user") if users and subject.row == "user" else tested(record)
    return (
        f"The task is to {', '.join(filter(None, (task, ranked_among(record))))}. "
        f"The data is {record.data.name}{sizes}. "
        f"{split}, and the test has {size}{f' in {folds} folds' if folds > 1 else ''}."
    )


def protocol(subject: ReportedModel) -> dict[str, str]:
    return {
        subject.worded(fact.label): percent(fact.value) if fact.is_share else number(fact.value)
        for fact in protocol_facts(subject.record)
    }


def warnings_of(chapter: Chapter) -> list[str]:
    """Return what may make the chapter's numbers wrong. The page shows it above them."""
    return _worded(chapter, warnings_among(chapter.setting.remarks))


def remarks_of(chapter: Chapter) -> list[str]:
    """Return what else was done to the data, the split and the lists."""
    return _worded(chapter, infos_among(chapter.setting.remarks))


def _worded(chapter: Chapter, notes: list[Note]) -> list[str]:
    return list(dict.fromkeys(note.shareable if chapter.private else str(note) for note in notes))


def how_run(chapter: Chapter) -> tuple[dict[str, str], dict[ReportedModel, dict[str, str]]]:
    """What holds for all models, and for each what does not."""
    facts = {subject: _facts(subject) for subject in chapter.ranked}
    shared = {
        name: text
        for name, text in facts[chapter.first].items()
        if all(own_facts.get(name) == text for own_facts in facts.values())
    }
    own = {
        who: {name: text for name, text in own_facts.items() if name not in shared}
        for who, own_facts in facts.items()
    }
    return shared, {who: value for who, value in own.items() if value}


def _facts(subject: ReportedModel) -> dict[str, str]:
    """Return the facts about a run that the report lists, by their label."""

    def pairs(entries: Any) -> str:
        if not isinstance(entries, Mapping):
            return "" if subject.private else str(entries)
        return ", ".join(
            f"{key} {value}"
            for key, value in entries.items()
            if value not in (None, [], ())
            and not (subject.private and isinstance(value, list | tuple | dict))
        )

    record = subject.record
    (train, predict) = subject.setting.seconds(subject.name)
    started = datetime.fromtimestamp(record.created, timezone.utc)
    facts = {
        "Data": record.data.name + (f" (content {record.data.hash[:12]})" if record.data.hash else ""),
        "Filters": ", ".join(record.data.filters),
        "Split": pairs(record.split).removeprefix("kind "),
        "Seed of the folds": "" if record.seed is None else str(record.seed),
        "Tested": f"{tested(record)}, {count(len(record.folds), 'fold')}",
        "Chosen": "; ".join(
            f"fold {fold.number + 1}: {pairs(fold.choices.get('params', fold.choices))}"
            for fold in record.folds
            if fold.choices
        ),
        "Time": f"train {train:,.1f} s, predict {predict:,.1f} s" if train or predict else "",
        "Run on": f"{started:%Y-%m-%d %H:%M} UTC" if record.created else "",
        "Versions": pairs(record.versions),
    }
    return {name: text for name, text in facts.items() if text}


def rate_of(subject: ReportedModel, *, of_targets: bool, k: int | None = None) -> str:
    """What a hit rate is a share of."""
    if of_targets:
        return f"Share of held-out items found {subject.within(k)}"
    return f"Share of {plural(subject.row)} with a hit {subject.within(k)}"
