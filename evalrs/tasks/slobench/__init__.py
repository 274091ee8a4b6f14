"""SloBENCH (CLARIN.SI): nine tasks in Slovene language processing."""

from evalrs.tasks.slobench.conllu import Conllu
from evalrs.tasks.slobench.entities import Entities
from evalrs.tasks.slobench.inference import Inference
from evalrs.tasks.slobench.speech import Speech
from evalrs.tasks.slobench.summarization import Summarization
from evalrs.tasks.slobench.superglue import SuperGlue
from evalrs.tasks.slobench.tagging import Tagging
from evalrs.tasks.slobench.translation import Translation

TASKS = [
    SuperGlue(),
    Inference(),
    Tagging(),
    Entities(),
    Conllu(),
    Summarization(),
    Translation("en"),
    Translation("sl"),
    Speech(),
]
