"""For a newcomer to either recommender task: the steps to a first entry, and a sample of the file."""

import gzip
import shlex
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from evalrs.challenge.participant import LEADERBOARD_FOLDS
from evalrs.challenge.scores import OFFICIAL_ANCHORS
from evalrs.hosting.tasks.base import Recipe, Sample, Step
from evalrs.hosting.tasks.recsys.about import About
from evalrs.hosting.tasks.recsys.rules import Options, as_mapping
from evalrs.version import __version__

QUERIES = "queries.parquet"
TEST_USERS = "test_users.csv"
ITEMS = "items.parquet"
DATA_ZIP = "evalrs_dataset.zip"
WHEEL = f"evalrs-{__version__}-py3-none-any.whl"

_FILES = {
    "train.parquet": "The events to learn from.",
    TEST_USERS: "The users to recommend to.",
    QUERIES: "The queries to answer.",
    "users.parquet": "What is known of each user.",
    ITEMS: "The items that you may recommend.",
}
_COLUMNS = {
    "user_id": "The user.",
    "item_id": "The item. Your lists name items by this id.",
    "track_id": "The track. Your lists name tracks by this id.",
    "artist_id": "The item's artist or maker.",
    "session_id": "The session or basket.",
    "impression_id": "The items that were shown together have the same one.",
    "timestamp": "When it happened. A date is given in seconds since 1970, in UTC.",
    "weight": "How strong the event is, such as a rating or a count.",
    "user_track_count": "How often the user played the track.",
    "relevance": "The rating or grade that the user gave.",
    "event": "The kind of event.",
    "country": "The user's country, if known.",
    "gender": "The user's gender, if known.",
}
_QUERY_COLUMNS = {
    "query_id": "The query. Send a list for each.",
    "items": "The items that the query shows, oldest first. It may be empty.",
    "timestamp": "When the query is asked.",
    "candidates": "The items to rank, in order of id. Only recommendations among them count.",
}
_NEW_IDS = (
    "The ids of users and items are new: random numbers that match nothing in the original data. "
    "Answer with the ids of these files."
)
_SCRIPT = """\
cat > first_entry.py <<'END'
import pandas as pd

train = pd.read_parquet("train.parquet")
item = pd.read_parquet("items.parquet").columns[0]
asked = {read}

popular = train[item].value_counts()
asked["recs"] = {lists}
asked[["{key}", "recs"]].to_parquet("lists.parquet")
END
python first_entry.py"""


def result_recipe(options: Options, public: Path, source: str) -> Recipe:
    steps = [
        _install(),
        _start(options, public, source),
        Step(_printed(options), "python submission.py"),
    ]
    # `evalrs upload` sends no run on synthetic data, or with another number of folds.
    uploads = not source.startswith("synthetic") and options.get("folds", 4) == LEADERBOARD_FOLDS
    files = {DATA_ZIP: "The data. Leave it zipped.", WHEEL: "evalrs itself, for pip."}
    return Recipe(steps, '"$(ls -t *_[0-9]*.json | head -n 1)"', uploads=uploads, files=files)


def _install() -> Step:
    text = f"Install the evalrs that this board runs, {__version__}, with Python 3.10 or later."
    return Step(text, f"pip install ./{WHEEL}")


def _start(options: Options, public: Path, source: str) -> Step:
    zips = sorted(public.glob("*.zip"), key=lambda path: path.name != DATA_ZIP)
    data = source or (f"./{zips[0].name}" if zips else "official")
    text = "Start a project, and name the data. Your model goes in `submission/MyModel.py`, which works as it is."
    if not (source or zips):
        text += (
            " The organizer has named no data, so this takes the official set of 2022, which the first run downloads."
            " If the board refuses your result as one on other data, ask the organizer for theirs."
        )
    if (folds := options.get("folds", 4)) != LEADERBOARD_FOLDS:
        text += f" In `submission.py`, give `ChallengeDataset` the argument `num_folds={folds}`."
    return Step(text, f"evalrs init .\nexport EVALRS_DATASET={shlex.quote(data)}")


def _printed(options: Options) -> str:
    rule = options.get("rule", "mean")
    if rule == "mean":
        here = "**not this phase's score**. That is the mean of the nine tests, on the next line"
    elif rule == "anchored" and options.get("anchors", "official") in (
        "official",
        as_mapping(OFFICIAL_ANCHORS),
    ):
        here = "this phase's score too"
    else:
        here = "**not this phase's score**, which your entry's page will give"
    return (
        "Run it. It trains and tests your model on each fold, and saves the result file. The `LEADERBOARD SCORE` "
        f"that it prints is that of 2022's second phase, and is {here}."
    )


def result_sample() -> Sample:
    content = gzip.decompress(Path(__file__).with_name("sample_result.json.gz").read_bytes())
    note = "It is the run of a popularity baseline on synthetic data, so it shows the form and is no entry."
    return Sample("sample_result.json", content, note)


def _has_split(public: Path) -> bool:
    return (public / ITEMS).is_file() and any((public / name).is_file() for name in (QUERIES, TEST_USERS))


def lists_recipe(public: Path, about: About) -> Recipe | None:
    """Return the steps to a first entry on a hidden split, and the description of its data."""
    if not _has_split(public):
        return None
    key = "user_id"
    read = f'pd.read_csv("{TEST_USERS}", dtype=train["user_id"].dtype, keep_default_na=False)'
    lists = f"[popular.index[:{about.suite.depth}].tolist()] * len(asked)"
    if (public / QUERIES).is_file():
        key = "query_id"
        read = f'pd.read_parquet("{QUERIES}")'
        if "candidates" in pq.read_schema(public / QUERIES).names:
            lists = '[sorted(items, key=lambda one: -popular.get(one, 0)) for items in asked["candidates"]]'
    first = (
        "Make a first entry, which recommends the most popular items. Then put your own model in its place."
    )
    steps = [
        Step(
            "Any language will do. For the next step, install Python and two libraries.",
            "pip install pandas pyarrow",
        ),
        Step(first, _SCRIPT.format(read=read, lists=lists, key=key)),
    ]
    facts = [about.held_out] if about.held_out else []
    if about.new_ids:
        facts.append(_NEW_IDS)
    columns = {name: _columns_of(public / name, about) for name in _FILES if (public / name).is_file()}
    return Recipe(steps, "lists.parquet", files=_FILES, columns=columns, facts=facts)


def _columns_of(path: Path, about: About) -> dict[str, str]:
    """What each column of a published file holds."""
    names = pq.read_schema(path).names if path.suffix == ".parquet" else pd.read_csv(path, nrows=0).columns
    meanings = _COLUMNS | (_QUERY_COLUMNS if path.name == QUERIES else {})
    if about.unit in ("session", "impression"):
        meanings["user_id"] = f"The {about.unit}, since the data has no users."
    if about.task == "impressions":
        meanings["relevance"] = "Above 0 if the item was clicked, and 0 if it was only shown."
    if about.has_candidates and path.name == QUERIES:
        lists = [field.name for field in pq.read_schema(path) if pa.types.is_list(field.type)]
        meanings = dict.fromkeys(lists, "A value for each candidate, in the same order.") | meanings
    return {name: meanings.get(name, "From the organizer's data.") for name in names}


def lists_sample(public: Path) -> Sample | None:
    """Return a small example file of lists, with this board's ids."""
    if not _has_split(public):
        return None
    items = _head(public / ITEMS).iloc[:, 0].tolist()
    if (public / QUERIES).is_file():
        key = "query_id"
        asked = _head(public / QUERIES)
    else:
        key = "user_id"
        asked = pd.read_csv(public / TEST_USERS, nrows=3, dtype=str, keep_default_na=False)
    lists = asked["candidates"] if "candidates" in asked else [items] * len(asked)
    rows = [
        (owner, item, rank)
        for owner, recommended in zip(asked[key], lists, strict=True)
        for rank, item in enumerate(recommended[:3], 1)
    ]
    content = pd.DataFrame(rows, columns=[key, "item_id", "rank"]).to_csv(index=False, lineterminator="\n")
    note = "It has three short lists with this board's ids. It can be sent, and does no better than chance."
    return Sample("sample_lists.csv", content.encode(), note)


def _head(path: Path) -> pd.DataFrame:
    with pq.ParquetFile(path) as file:
        return next(file.iter_batches(3)).to_pandas(ignore_metadata=True)
