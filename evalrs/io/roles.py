"""Which column is the user, the item, the time and so on."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from evalrs.errors import InputError
from evalrs.io.hints import column_option, columns_option, option

ColumnMap = Mapping[str, str | None]

RATING_NAMES = "rating ratings stars overall bookrating"
# For each role, groups of names from the surest to the least sure. Two names of one group are ambiguous.
ROLE_NAMES: dict[str, tuple[str, ...]] = {
    "user": (
        "userid",
        "user uid useridx userindex customerid clientid visitorid memberid reviewerid listenerid personid "
        "accountid profileid",
        "username customer client visitor member reviewer listener",
        "householdid userpseudoid shopperid buyerid playerid subscriberid",
        "sessionid queryid qid",
        "session query",
    ),
    "item": (
        "itemid",
        "item iid itemidx itemindex trackid movieid productid songid articleid bookid videoid contentid "
        "businessid gameid animeid recipeid newsid docid docno documentid corpusid asin isbn sku stockcode",
        "track movie product song article book video game doc document parentasin",
        "trackname itemname productname songname",
        "artistid",
        "aid venueid appid jobid listingid hotelid courseid",
    ),
    "time": (
        "timestamp",
        "datetime date time ts unixtime unixtimestamp unixreviewtime eventtime eventtimestamp "
        "createdat playedat listenedat ratedat invoicedate",
        "eventdate orderdate tdat",
    ),
    "weight": (
        "weight",
        "usertrackcount playcount plays listencount listens count",
        RATING_NAMES,
        "quantity",
    ),
    "relevance": ("relevance", "rel gain grade", "label"),
    "rank": ("rank", "position pos ranking"),
    "score": ("score", "prediction pred predictedscore probability similarity"),
    "artist": ("artistid", "creatorid authorid", "artist artistname", "creator author bookauthor"),
    "country": ("country", "countrycode usercountry", "countryname nation"),
    "gender": ("gender", "sex usergender"),
}
BASKET_NAMES = (
    "basketid cartid orderid invoice invoiceno invoiceid invoicenumber transactionid receiptid basket cart"
)
# A split resolves these. They are no sign of a header, and `{"session": "user"}` says that a session is the user.
SPLIT_ROLES = {
    "session": ("sessionid usersession", "session visitid visit", "basketid cartid", "orderid", BASKET_NAMES),
    "event": ("eventtype", "event action actiontype eventname behaviortype behaviourtype interactiontype"),
}
# Those of a log of what was shown, and of a policy. Only a reader that asks for one takes it as a key of `columns`,
# so that in saved lists a position is still a rank, and a probability a score.
LOG_ROLES = {
    "impression": ("impressionid", "requestid slateid", "impression request slate"),
    "position": ("position", "slot pos", "rank"),
    "propensity": ("propensity", "propensityscore pscore", "loggingprobability actionprob"),
    "propensity_prefix": ("propensityprefix", "prefixpropensity pscorecascade"),
    "reward": ("click clicked isclick reward",),
    "probability": ("probability", "prob"),
    "prediction": ("prediction", "pred predictedreward expectedreward estimatedreward", "score"),
}
IMPRESSION_ROLES = ("impression", "position", "propensity")  # those of them that events may have
# A name alone never gives these roles. A column called "order" is usually a basket.
NAMED_ROLES = ("order", "title", "split", "fold", "model")
# Perhaps relevance, if they hold 0 and 1. They are no sign of a header, since "click" is also a kind of event.
_OUTCOMES = re.compile(
    r"(is|was|has|did|user|label|num|n|total)?"
    r"(click(ed|s)?|clk|relevan(t|cy)|purchase[ds]?|bought|buy|ordered|converted|conversions?|liked?|watched|booked"
    r"|booking|positive|target|interacted|engaged|played|applied|accepted|opened|installed|votedup|add(ed)?tocart)"
    r"(flag|label|bool|count)?"
    r"|is(read|order|recommended)|outcome|reward|response|y|ytrue|groundtruth|labels?|grades"
)
_NUMBERED = r"(id|name|no|num|number|idx|index|type)?"
# What tells the tables of several runs apart, when they are saved as one.
_RUN_NAMES = {
    "fold": re.compile(
        rf"(cv|random|test|i)?(k?fold|seed|split|run|trial|repetition){_NUMBERED}|cv|partition"
    ),
    "model": re.compile(
        r"(model|algo|algorithm|method|system|recommender|ranker|experiment|approach|variant|config|epoch"
        rf"|checkpoint){_NUMBERED}"
    ),
}
_NEGATIVE_WORD = re.compile(
    r"removed?|removal|deleted?|returns?|returned|refund(ed)?|cancel(l?ed|lation)?|disliked?|unliked?|downvoted?"
    r"|unfavou?rite|unfollow|hide|skip(ped)?"
)
_NEGATIVE_PHRASE = re.compile(r"removed?(from)?(cart|basket|wishlist)|cartremove|thumbsdown|notinterested")
_SPELLINGS = {
    "userid": "user",
    "itemid": "item",
    "trackid": "item",
    "timestamp": "time",
    "artistid": "artist",
}
_RECBOLE_TYPE = re.compile(r":(?:token|float)(?:_seq)?$", re.IGNORECASE)


def plain_name(name: str) -> str:
    """Normalise a column's name. `Release Year` and RecBole's `release_year:token` are both `release_year`."""
    name = unicodedata.normalize("NFKC", _RECBOLE_TYPE.sub("", name.strip())).lower()
    return re.sub(r"[\s\-]+", "_", name)


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What two spellings of one name share: its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", plain_name(name))


def words_of(name: str) -> list[str]:
    """Return the words of `isTestSet` or `is_test_set`, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def names_an_outcome(name: str) -> bool:
    """Return whether a 0/1 column of this name, such as `liked`, says which rows are positive."""
    return bool(_OUTCOMES.fullmatch(_last_key(name)))


def run_role(name: str) -> str | None:
    """Return "fold" or "model" if a column of this name tells those apart."""
    return next((role for role, names in _RUN_NAMES.items() if names.fullmatch(name_key(name))), None)


def names_a_kind(name: str) -> bool:
    """Return whether a column of this name may say what kind of event a row is."""
    keys = names_of("event")
    return bool(
        {name_key(name), _last_key(name)} & {*keys, "type", "kind", "behavior", "behaviour", "interaction"}
    )


def names_a_quantity(name: str) -> bool:
    """Return whether a negative number in a column of this name marks a return."""
    return _last_key(name) in ("quantity", "qty", "units", "amount")


def _last_key(name: str) -> str:
    """Return the key of a field's own name, which follows the last dot."""
    return name_key(name.rpartition(".")[2])


def is_negative_kind(kind: str) -> bool:
    """Return whether an event of this kind takes something back, as "Order Refunded" and "removeFromCart" do."""
    words = words_of(kind)
    # "return_visit" and "skip_intro" take nothing back.
    if {"visit", "visitor", "ad", "ads", "intro"} & set(words):
        return False
    return any(map(_NEGATIVE_WORD.fullmatch, words)) or bool(_NEGATIVE_PHRASE.fullmatch(name_key(kind)))


def known_keys(extra: Iterable[str | None] = ()) -> frozenset[str]:
    usual = (key for groups in ROLE_NAMES.values() for group in groups for key in group.split())
    return frozenset({*usual, *(name_key(name) for name in extra if name)} - {""})


def role_mapping(columns: ColumnMap | None, log_roles: Collection[str] = ()) -> dict[str, str | None]:
    """Return `columns` as a map from role to name. `user_id` may stand for `user`, and a pair may be turned round.

    `log_roles` are those of `LOG_ROLES` that may be keys too.
    """
    if columns is not None and not isinstance(columns, Mapping):
        raise InputError(f'columns is {columns!r}. Give a mapping, such as {{"user": "customer"}}.')
    mapping: dict[str, str | None] = {}
    for key, value in (columns or {}).items():
        role = name_key(str(key)) if name_key(str(key)) in NAMED_ROLES else _role(key)
        role = next(
            (own for own in log_roles if name_key(own) == name_key(str(key)).removesuffix("id")), role
        )
        if role:
            mapping[role] = None if value in (None, "") else str(value)
        elif role := _role(value):
            mapping[role] = str(key)
        elif (role := re.sub("(id|type)$", "", name_key(str(key)))) in SPLIT_ROLES:
            mapping[role] = None if value in (None, "") else str(value)
        else:
            roles = ", ".join([*log_roles, *ROLE_NAMES, *SPLIT_ROLES, *NAMED_ROLES])
            raise InputError(f"{columns_option()} has the key {key!r}. The keys are roles: {roles}.")
    return mapping


def event_role_mapping(columns: ColumnMap | None) -> dict[str, str | None]:
    """Return `role_mapping` for a table of events."""
    return role_mapping(columns, IMPRESSION_ROLES)


def given_among(names: Iterable[str], columns: ColumnMap) -> dict[str, str | None]:
    """Return `columns` without the names that this table lacks, since one mapping serves several tables."""
    keys = set(map(name_key, names))
    return {role: name for role, name in columns.items() if not name or name_key(name) in keys}


def find_roles(
    names: Sequence[str],
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: ColumnMap | None = None,
    where: object,
    nested: Collection[str] = (),
) -> dict[str, str]:
    """Return the column of each role that `names` has.

    Args:
        columns: Maps a role to a name, or to None for "none".
        nested: The dotted names of fields. If no whole name gives a role, the end of one of these may.
    """
    roles = [*required, *optional]
    given = role_mapping(columns, [role for role in LOG_ROLES if role in roles or role in (columns or ())])
    found = {role: named_column(names, role, name, where) for role in roles if (name := given.get(role))}
    for role in roles:
        if role in given:
            continue
        free = [name for name in names if name not in found.values()]
        fields = [name for name in free if name in nested]
        for keys in (_keys(free), _keys(fields, last=2), _keys(fields, last=1)):
            if (name := _recognised(keys, role, where)) is not None:
                found[role] = name
                break
    if "user" in found and found["user"] == found.get("item"):
        raise InputError(
            f"{columns_option()} makes {found['user']!r} both the user and the item. Name two columns."
        )
    if missing := [role for role in required if role not in found]:
        raise InputError(
            f"{where}: found no {' and no '.join(missing)} column among {_listed(names)}. Name the column, as in "
            f"{column_option(missing[0])}; or, if the file has no header, pass "
            f"{option('header', ['user_id', 'item_id', '...'])}."
        )
    return found


def roles_line(where: object, roles: Mapping[str, str], unused: Sequence[str], rest: str = "not used") -> str:
    """The line of a result that says which column was taken for each role, and which for none."""
    taken = ", ".join(f"{role} = {name[:40]!r}" for role, name in roles.items())
    return f"{where}: {taken}{f'; {rest}: {_listed(unused)}' if unused else ''}."


def names_of(role: str) -> list[str]:
    """Return the keys of all the usual names of a role."""
    return " ".join((ROLE_NAMES | SPLIT_ROLES | LOG_ROLES)[role]).split()


def _role(name: object) -> str | None:
    key = name_key(str(name))
    return key if key in ROLE_NAMES else _SPELLINGS.get(key)


def named_column(names: Sequence[str], role: str, wanted: str, where: object) -> str:
    """Return the one of `names` that the user means by `wanted`, whatever its case and punctuation."""
    matches = [wanted] if wanted in names else [name for name in names if name_key(name) == name_key(wanted)]
    if len(matches) != 1:
        raise InputError(
            f"{where}: {columns_option()} gives {wanted!r} as the {role}, but the columns are {_listed(names)}. "
            "Use one of those."
        )
    return matches[0]


def _keys(names: Sequence[str], *, last: int = 0) -> dict[str, str]:
    """Return the key of each whole name, or of its `last` dotted parts."""
    return {name: name_key(".".join(name.split(".")[-last:])) for name in names}


def _recognised(keys: Mapping[str, str], role: str, where: object) -> str | None:
    for group in (ROLE_NAMES | SPLIT_ROLES | LOG_ROLES)[role]:
        matches = [name for name, key in keys.items() if key in group.split()]
        if len(matches) > 1:
            raise InputError(
                f"{where}: {_listed(matches)} could each be the {role}. "
                f"Choose one, as in {column_option(role, matches[0])}."
            )
        if matches:
            return matches[0]
    return None


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:12])
    return f"{shown} and {len(names) - 12} more" if len(names) > 12 else shown
