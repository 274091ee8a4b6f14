"""Making a hidden split: what the teams get, and what the board keeps."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from evalrs.challenge.dataset import open_data
from evalrs.challenge.nine import K
from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import OWN_NAMES
from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.about import About, BoardSuite, place_of
from evalrs.hosting.tasks.recsys.facts import held_out
from evalrs.hosting.tasks.recsys.hidden_split import HiddenSplit, write_split
from evalrs.hosting.tasks.recsys.hidden_suite import choose_suite
from evalrs.hosting.tasks.recsys.leaks import files_without_leaks
from evalrs.hosting.tasks.recsys.parts import MAX_RECOMMENDATIONS
from evalrs.hosting.tasks.recsys.visible import publishable
from evalrs.io.files import plain
from evalrs.io.wording import count, listed, say_warnings
from evalrs.lists.queries import Queries
from evalrs.runs.fold_files import told_fold, write_tables
from evalrs.seeds import MAX_SEED, generator, resolve_seed
from evalrs.splits.registry import as_split
from evalrs.splits.sessions import NextItem
from evalrs.splits.split import Fold

FEW_TO_RANK = 100  # with fewer users, a hit rate is known to ±10 points at worst


def export_split(
    source: str,
    public: Path,
    reference: Path,
    *,
    recipe: str | None,
    public_share: float,
    seed: int | None,
    new_ids: bool = False,
    suite: str | None = None,
    tests: Sequence[str] = (),
) -> str:
    """Write the teams' files into `public` and the truth to `reference`. Returns what to tell the organizer.

    `suite` and `tests` are as on the command line. Nothing is written if a trick beats the split.
    """
    if reference.exists():
        raise InputError(
            f"{reference} exists, and teams may have its split. To start again, delete it first."
        )
    if getattr(named := as_split(recipe or None), "negatives", None):
        raise InputError(
            "A hidden split takes no negatives=: published beside them, many targets could be told by being new or "
            "popular. Leave that out, or give the data the candidates that users really saw."
        )
    seed = resolve_seed(seed or 1 + secrets.randbelow(MAX_SEED))  # never EVALRS_SEED, which is no secret
    dataset = open_data(source, seed=seed)
    # A longer prefix would show a shorter one's target.
    if isinstance(named, NextItem) and named.prefixes == "all":
        named = replace(named, prefixes="random")
    split, fold = told_fold(dataset, named, 0, seed, one_fold=True)
    fold = publishable(fold)
    queries = fold.test_queries
    is_public, told = _public_part(queries.units_of(fold.test_truth.ids), queries.unit, public_share, seed)
    board_suite = choose_suite(suite, tests, split, fold, reference)
    recommended = _recommendations_asked(queries, board_suite.depth)
    made = files_without_leaks(fold, seed, new_ids=new_ids)

    about = About(
        data=place_of(source, reference),
        data_hash=dataset.content_hash,
        seed=seed,
        suite=board_suite,
        task=split._suite if queries.key == "query" else "",
        unit=queries.unit,
        key=queries.key,
        attrs=plain(dict(queries.attrs)),
        skips_empty=fold.test_truth.skips_empty,
        roles=_roles_taken(dataset, fold),
        baskets=getattr(split, "_baskets", False),
        held_out=held_out(split, fold),
        picks=recommended,
        new_ids=new_ids,
        has_candidates=queries.candidates is not None,
    )
    write_tables({public / name: table for name, table in made.files.items()})
    write_split(reference, HiddenSplit(fold, is_public, made.items, seed, made.key), about)

    train_rows = count(len(fold.train_rows), "synthetic train row" if dataset.synthetic else "train row")
    asked = count(len(queries), "test user" if queries.plain else "query")
    truth = "The truth, with the key to the new ids," if new_ids else "The truth"
    needed = [source, *board_suite.digests]
    return "\n".join(
        [
            f"Wrote {train_rows} and {asked} to {public}",
            f"{told} {truth} is {reference}",
            f"Scoring reads {listed(needed)}, which must stay in place and unchanged.",
            *_describe_columns(board_suite),
        ]
    )


def _public_part(owners: np.ndarray, unit: str, share: float, seed: int) -> tuple[np.ndarray, str]:
    """Return which queries are public, given the user, session or item of each; and a line on that."""
    units, owners = np.unique(owners, return_inverse=True)
    n_public = round(share * len(units)) if 0 < share < 1 else 0
    all_units = count(len(units), f"test {unit}")
    if not 0 < n_public < len(units):
        raise InputError(f"--public-share {share:g} of {all_units} leaves a part empty.")
    if n_public < FEW_TO_RANK:
        text = (
            f"The public part has only {count(n_public, unit)}, so chance will decide much of the ranking. "
            "More data, or a split such as --split last, gives more."
        )
        say_warnings([text])
    drawn = generator(seed, "public part").choice(len(units), n_public, replace=False)
    return np.isin(owners, drawn), f"{n_public:,} of the {all_units} are the public part."


def _recommendations_asked(queries: Queries, depth: int) -> int:
    """Return how many recommendations a full answer holds, at most."""
    if depth > K and depth * len(queries) > MAX_RECOMMENDATIONS:
        raise InputError(
            f"The suite reads {depth:,} places of each of {len(queries):,} lists, and the board holds "
            f"{MAX_RECOMMENDATIONS:,}. Choose a shorter test period, or tests with a lower cut-off."
        )
    if queries.candidates:
        return max(K * len(queries), int(queries.candidates.lengths.sum()))
    return depth * len(queries)


def _roles_taken(dataset: Dataset, fold: Fold) -> list[str]:
    """Return the roles whose columns the split renamed, so that a test finds them as it does in a run."""
    before = dataset.tables.values
    after = fold.dataset.tables.values
    return [role for role, name in OWN_NAMES.items() if name in after and after[name] is not before.get(name)]


def _describe_columns(suite: BoardSuite) -> list[str]:
    shown = [column.name for column in suite.columns if not column.is_held_back]
    held_back = [column.name for column in suite.columns if column.is_held_back]
    lines = [f"The board shows {', '.join(shown)}."] if shown else []
    if held_back:
        lines.append(
            f"These would reveal targets, so they wait for the private ranking: {', '.join(held_back)}."
        )
    return lines
