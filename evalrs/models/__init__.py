"""The model interface and the baselines. Each baseline is a short file, meant to be copied and changed."""

from evalrs.models.als import ALS
from evalrs.models.baseline import Baseline
from evalrs.models.bpr import BPR
from evalrs.models.cbow import CBOW
from evalrs.models.content import Content
from evalrs.models.cooccurrence import Cooccurrence
from evalrs.models.ease import EASE
from evalrs.models.frequent import Frequent
from evalrs.models.implicit_model import Implicit
from evalrs.models.item_knn import ItemKNN
from evalrs.models.lenskit_model import LensKit
from evalrs.models.markov import Markov
from evalrs.models.model import RecModel
from evalrs.models.popular import Popular
from evalrs.models.random_lists import Random
from evalrs.models.rectools_model import RecTools
from evalrs.models.rp3beta import RP3Beta
from evalrs.models.sasrec import SASRec
from evalrs.models.sequential_rules import SequentialRules
from evalrs.models.tifuknn import TIFUKNN
from evalrs.models.two_tower import TwoTower
from evalrs.models.user_knn import UserKNN
from evalrs.models.vsknn import VSKNN

__all__ = [
    "ALS",
    "BPR",
    "CBOW",
    "EASE",
    "TIFUKNN",
    "VSKNN",
    "Baseline",
    "Content",
    "Cooccurrence",
    "Frequent",
    "Implicit",
    "ItemKNN",
    "LensKit",
    "Markov",
    "Popular",
    "RP3Beta",
    "Random",
    "RecModel",
    "RecTools",
    "SASRec",
    "SequentialRules",
    "TwoTower",
    "UserKNN",
]
