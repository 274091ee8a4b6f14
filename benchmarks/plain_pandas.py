"""The challenge in plain pandas, step by step as evaluation/README.md tells it. It uses nothing of evalrs.

It is the yardstick of benchmarks/challenge.py, and the tests' second opinion. It expects clean lists:
100 known tracks for each user.
"""

import numpy as np
import pandas as pd

COUNTRIES = ["US", "RU", "DE", "UK", "PL", "BR", "FI", "NL", "ES", "SE", "UA", "CA", "FR", "NaN"]


def load(folder):
    from gensim.models import KeyedVectors

    events = pd.read_csv(f"{folder}/evalrs_events.csv", index_col=0, dtype="int32")
    tracks = pd.read_csv(f"{folder}/evalrs_tracks.csv", index_col="track_id")
    users = pd.read_csv(f"{folder}/evalrs_users.csv", index_col="user_id")
    return events, tracks, users, KeyedVectors.load(f"{folder}/song2vec.wv")


def core(events, size=10):
    before = None
    for _ in range(10):
        tracks = events.groupby("track_id").size()
        tracks = tracks.index[tracks >= size]
        events = events[events["track_id"].isin(tracks)]
        users = events.groupby("user_id").size()
        users = users.index[users >= size]
        events = events[events["user_id"].isin(users)]
        if (len(tracks), len(users)) == before:
            break
        before = len(tracks), len(users)
    return events


def make_fold(events, number, seed):
    drawn = events["user_id"].drop_duplicates().sample(frac=0.25, random_state=seed + number)
    kept = core(events[events["user_id"].isin(drawn)])
    test = kept.groupby("user_id").sample(n=1, random_state=seed)
    return kept.drop(test.index).sort_index(), test[["user_id", "track_id"]]


def mred(misses, slices):
    by_slice = misses.groupby(np.asarray(slices, dtype=object)).mean()
    rate = misses.mean()
    return {"mred": -(by_slice - rate).abs().mean(), "mr": rate, **by_slice.to_dict()}


def play_bins(train, column, wanted, edges):
    plays = train.groupby(column)["user_track_count"].sum().reindex(wanted, fill_value=0).clip(lower=1)
    return pd.cut(plays, [*edges, np.inf], right=False, labels=[str(edge) for edge in edges])


def cosine(a, b):
    return (a * b).sum(axis=-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1))


def nine_tests(train, test, lists, tracks, users, vectors):
    target = test.set_index("user_id")["track_id"]
    lists = lists.loc[target.index]
    found = lists.eq(target, axis=0)
    misses = ~found.any(axis=1)
    ranks = found.to_numpy().argmax(axis=1) + 1

    country = users.loc[target.index, "country"].fillna("NaN")
    listed = country.isin(COUNTRIES)
    artist = tracks.loc[target, "artist_id"]

    wanted = vectors[target.tolist()]
    recommended = np.stack([vectors[row] for row in lists.iloc[:, :20].to_numpy().tolist()])
    centre = recommended.mean(axis=1)
    spread = (1 - cosine(recommended, centre[:, None])).mean(axis=1)
    return {
        "HIT_RATE": 1 - misses.mean(),
        "MRR": np.where(misses, 0, 1 / ranks).mean(),
        "MRED_COUNTRY": mred(misses[listed], country[listed]),
        "MRED_USER_ACTIVITY": mred(misses, play_bins(train, "user_id", target.index, [1, 100, 1000])),
        "MRED_TRACK_POPULARITY": mred(misses, play_bins(train, "track_id", target, [1, 10, 100, 1000])),
        "MRED_ARTIST_POPULARITY": mred(misses, play_bins(train, "artist_id", artist, [1, 100, 1000, 10000])),
        "MRED_GENDER": mred(misses, users.loc[target.index, "gender"]),
        "BEING_LESS_WRONG": float(cosine(wanted, recommended[:, 0])[misses.to_numpy()].mean()),
        "LATENT_DIVERSITY": float((0.3 * spread - 0.7 * (1 - cosine(centre, wanted))).mean()),
    }


def run(folder, new_model, seed):
    """Each fold's nine tests."""
    events, tracks, users, vectors = load(folder)
    folds = []
    for number in range(4):
        train, test = make_fold(events, number, seed)
        model = new_model()
        model.train(train.copy())
        folds.append(nine_tests(train, test, model.predict(test[["user_id"]]), tracks, users, vectors))
    return folds
