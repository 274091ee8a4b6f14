"""The specification of an experiment, and its TOML file. What is not understood is refused."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

import pydantic
import tomli_w
from pydantic import Field

from evalrs.errors import InputError
from evalrs.io.files import read_toml, write_atomic
from evalrs.io.settings import is_secret, parse_named
from evalrs.results.gate_rules import suggestion
from evalrs.seeds import DEFAULT_SEED, MAX_SEED

FORMAT_VERSION = 2
MAX_ENTRIES = 200
DEFAULT_SEEDS = 3
MAX_SEEDS = 1000
MISSING = "missing"  # in place of what only Python code can give

# A description says what to give in place of a wrong value.
Text = Annotated[str, Field(description="text, in quotes")]
File = Annotated[str | None, Field(description="a path, in quotes")]
Option = Annotated[str | None, Field(description="text, in quotes")]
Table = Annotated[dict[str, Any] | None, Field(description="a table, such as { factors = 64 }")]
Object = Annotated[Any, Field(exclude=True)]  # which no file holds

_Part = TypeVar("_Part", bound="RecipeSection")


class RecipeSection(pydantic.BaseModel):
    """A table of a recipe. Unknown keys are refused with a hint."""

    model_config = pydantic.ConfigDict(strict=True, extra="forbid", protected_namespaces=())
    spellings: ClassVar[dict[str, str]] = {}

    missing: Text = ""

    @classmethod
    def checked(cls: type[_Part], **values: Any) -> _Part:
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            wanted = cls.model_fields[key].description
            raise InputError(f"{key} is {repr(values[key])[:60]}. Give {wanted}.") from None

    @classmethod
    def keys_in(cls, table: Mapping[str, Any]) -> dict[str, Any]:
        """Return a file's table under the names of the fields. Case and hyphens do not matter."""
        known = [name for name, field in cls.model_fields.items() if not field.exclude]
        values: dict[str, Any] = {}
        for written, value in table.items():
            key = cls.spellings.get(_plain(written), _plain(written))
            if key not in known:
                raise InputError(f"there is no key {written[:60]!r}.{cls._hint(key, known)}")
            if key in values:
                raise InputError(f"{written} is given twice, in two spellings. Keep one.")
            values[key] = value
        return values

    @classmethod
    def _hint(cls, key: str, known: list[str]) -> str:
        if key in Recipe.model_fields and not Recipe.model_fields[key].exclude:
            return " It belongs at the top of the file, above the first line in [brackets]."
        known = [name for name in known if name != MISSING]
        hint = f"{suggestion(key, known)} The keys are {', '.join(known)}."
        return f"{hint} A model's own settings go in params = {{ ... }}." if cls is ModelEntry else hint


class RecipeEntry(RecipeSection):
    """A split, a data set or a model: the text that names it, and the object once that is made."""

    main: ClassVar[str]  # the key that it cannot do without
    example: ClassVar[str]

    name: Text = ""
    label: Object = ""  # its name in the results: `name`, or else one that is made up
    place: Object = None  # in its file


class SplitEntry(RecipeEntry):
    """A split in a recipe."""

    main = "split"
    example = "last:n=2"

    split: Text = ""
    made: Object = None  # None stands for the default


class DataEntry(RecipeEntry):
    """The arguments of `Dataset.read`."""

    main = "events"
    example = "orders.csv"

    events: File = None
    test: File = None
    users: File = None
    items: File = None
    vectors: File = None
    candidates: File = None
    negatives: File = None
    separator: Option = None
    encoding: Option = None
    decimal: Option = None
    date_format: Option = None
    time_unit: Option = None
    train_vectors: bool | None = Field(default=None, description="true or false")
    columns: dict[str, Any] | None = Field(default=None, description='a table, such as { user = "customer" }')
    drop_users: list[Any] | None = Field(default=None, description="a list of ids")
    keep_users: list[Any] | None = Field(default=None, description="a list of ids")
    drop_items: list[Any] | None = Field(default=None, description="a list of ids")
    quotes: bool | None = Field(default=None, description="true or false")
    item_lists: bool | None = Field(default=None, description="true or false")
    min_rating: int | float | None = Field(default=None, description="a number")
    core: int | None = Field(default=None, description="a whole number, without quotes")
    header: bool | list[Any] | None = Field(default=None, description="true, false or a list of names")
    dataset: Object = None


class ModelEntry(RecipeEntry):
    """A model in a recipe, with its settings and its search space."""

    main = "model"
    example = "ease"

    model: Text = ""
    params: Table = None
    space: Table = None
    model_for: Object = None  # gives the model for a data set, since it may take the data's tables

    def without_secrets(self) -> "ModelEntry":
        where, settings = parse_named(self.model, "model", example=self.example)
        secrets = [name for name, value in (settings | (self.params or {})).items() if is_secret(name, value)]
        if not secrets:
            return self
        kept = ",".join(f"{name}={value!r}" for name, value in settings.items() if name not in secrets)
        params = {name: value for name, value in (self.params or {}).items() if name not in secrets}
        missing = f"the setting {' and '.join(secrets)}, which may be a secret"
        changes = {"model": f"{where}:{kept}".rstrip(":"), "params": params or None, MISSING: missing}
        return self.model_copy(update=changes)


_ENTRIES: dict[str, type[RecipeEntry]] = {"split": SplitEntry, "data": DataEntry, "models": ModelEntry}


class Recipe(RecipeSection):
    """All that decides the numbers of an experiment, or of an evaluation."""

    spellings = {"model": "models", "splits": "split", "test": "tests"}

    version: int = Field(default=FORMAT_VERSION, description="a whole number, without quotes")
    directory: Text = "."  # its paths start here, and its models run here
    seeds: int = Field(
        default=DEFAULT_SEEDS,
        ge=1,
        le=MAX_SEEDS,
        description=f"a whole number from 1 to {MAX_SEEDS}, without quotes: how often to train each model",
    )
    seed: int = Field(
        default=DEFAULT_SEED,
        ge=0,
        le=MAX_SEED,
        description=f"a whole number from 0 to {MAX_SEED}, without quotes",
    )
    tune: int = Field(default=0, ge=0, description="a whole number of trials, without quotes")
    limit: int = Field(default=0, ge=0, description="a whole number of test users, or 0 for all")
    suite: Text = ""
    tests: list[str] = Field(default=[], description='a list of names, such as ["HR@10"]')
    split_with_times: Text = ""  # in place of the default split of events with times
    split: list[SplitEntry] = []
    data: list[DataEntry] = []
    models: list[ModelEntry] = []

    file: Object = None
    suite_used: Object = None
    tests_used: Object = ()
    train_options: Object = {}
    fold_seeds: Object = ()  # several, in place of `seed`
    reseeds: Object = True  # else each model is trained once, as it is, and its error ends the run

    @classmethod
    def read(cls, path: Path, *, whole: bool = True) -> "Recipe":
        """Read a recipe. With `whole=False`, it may lack what only Python code could give."""
        document = read_toml(path)
        if isinstance(version := document.get("version"), int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has version {version}; this evalrs reads up to {FORMAT_VERSION}. Upgrade evalrs."
            )
        with located(path):
            values = cls.keys_in(document)
        for key in values.keys() & _ENTRIES:
            values[key] = _entries(values[key], key, path)
        if isinstance(values.get("tests"), str):
            values["tests"] = [values["tests"]]
        with located(path):
            recipe = cls.checked(**values, file=path)
            if recipe.version == 1:
                recipe._migrate()
        directory = path.parent / os.path.expanduser(recipe.directory)
        if not os.path.isdir(directory):
            raise InputError(
                f"{path}: its directory, {directory}, is no folder. Name the one that its paths start in."
            )
        recipe.directory = str(directory.resolve())
        if whole:
            recipe._check_whole()
        return recipe

    def _migrate(self) -> None:
        """Spell out the defaults of version 1, so that the recipe repeats its experiment."""
        self.version = FORMAT_VERSION
        self.seed = self.seed or DEFAULT_SEED
        if not self.split:
            self.split_with_times = "last:ties=row"
        for entry in self.split:
            name, settings = parse_named(entry.split, "split", example=entry.example)
            kind = name.lower().replace("-", "").replace("_", "")
            settings = {key.lower(): value for key, value in settings.items()}
            if kind in ("last", "leavelastn", "nextitem"):
                settings = {"ties": "row"} | settings
            elif kind in ("time", "timecut", "rolling", "rollingwindows"):
                settings = {"cold_users": True} | settings
            else:
                continue
            entry.split = f"{name}:{','.join(f'{key}={value!r}' for key, value in settings.items())}"

    def _check_whole(self) -> None:
        entries = [*self.split, *self.data, *self.models]
        for place, missing in [
            (self.file, self.missing),
            *((entry.place, entry.missing) for entry in entries),
        ]:
            if missing:
                raise InputError(
                    f"{place}: the recipe does not hold {missing}. Name it here, and remove `{MISSING}`; or run "
                    "the code or the command that made the experiment again."
                )

    def without_objects(self) -> "Recipe":
        """Return what a file would hold. It keeps no data set or model alive."""
        return Recipe.model_validate(self.model_dump(), strict=False)

    def write(self, path: Path) -> None:
        """A file that says the same stays as it is, with its comments. No secret is written that it does not hold."""
        there = Recipe()
        with suppress(InputError):
            there = Recipe.read(path, whole=False)
        if there.model_dump() == self.model_dump():
            return
        held = [entry.model_dump() for entry in there.models]
        models = [entry if entry.model_dump() in held else entry.without_secrets() for entry in self.models]
        start = Path(os.path.relpath(self.directory, path.parent.resolve())).as_posix()
        always = {"version": FORMAT_VERSION, "directory": start, "seeds": self.seeds, "seed": self.seed}
        if any(entry.space for entry in self.models):
            always["tune"] = self.tune
        others = self.model_copy(update={"models": models}).model_dump(
            exclude_defaults=True, exclude=set(always)
        )
        comment = "# `evalrs experiment FOLDER` repeats this experiment. Paths start in `directory`.\n"
        write_atomic(path, (comment + tomli_w.dumps(always | others)).encode(errors="replace"))


@contextmanager
def located(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if place:
            error.args = (f"{place}: {error.message}",)
        raise


def search_space(written: Mapping[str, Any]) -> dict[str, Any]:
    """Return a search space as `Tuned` takes it. TOML has no tuples, so a range is a table."""
    space: dict[str, Any] = {}
    for name, entry in written.items():
        if isinstance(entry, dict) and entry.keys() - {"log"} == {"low", "high"}:
            log = entry.get("log", False)
            space[name] = (
                entry["low"],
                entry["high"],
                *(["log" if log is True else log] if log is not False else []),
            )
        elif isinstance(entry, list) and entry[2:] != ["log"]:
            space[name] = entry
        else:
            raise InputError(
                f"the space of {name} is {repr(entry)[:60]}. Give a list of choices, or a range such as "
                "{ low = 1.0, high = 100.0, log = true }."
            )
    return space


def _entries(given: Any, key: str, path: Path) -> list[RecipeEntry]:
    """Read one entry, a list of them, or a table of them by name. Text stands for an entry with only its main key."""
    kind = _ENTRIES[key]
    if not isinstance(given, str | list | dict):
        raise InputError(
            f"{path}: {key} is {repr(given)[:60]}. Give text in quotes, a list, or a table for each."
        )

    def as_table(entry: Any) -> dict[str, Any]:
        return entry if isinstance(entry, dict) else {kind.main: entry}

    if isinstance(given, dict) and not any(_plain(name) in (kind.main, MISSING) for name in given):
        given = [{"name": name, **as_table(entry)} for name, entry in given.items()]
    several = given if isinstance(given, list) else [given]
    if len(several) > MAX_ENTRIES:
        raise InputError(f"{path}: {key} has over {MAX_ENTRIES} entries. Divide them among experiments.")
    entries = []
    for number, table in enumerate(map(as_table, several), start=1):
        place = f"{path}, {key.removesuffix('s')} {number}"
        with located(place):
            entry = kind.checked(**kind.keys_in(table), place=place)
            if not (getattr(entry, kind.main) or "").strip() and not entry.missing:
                raise InputError(f'it needs a line such as {kind.main} = "{kind.example}".')
        entries.append(entry)
    return entries


def _plain(key: str) -> str:
    return key.strip().lower().replace("-", "_")
