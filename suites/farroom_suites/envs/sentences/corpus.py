"""A user's text as a language. A sentence is valid if the text has each pair of its neighbours."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import pairwise

import numpy as np

from farroom.api import TextFile
from farroom_suites.envs.sentences.language import END, INVALID, START, Language, padded

RARE = 1
"""The token for every word outside the vocabulary."""
_TOKEN = re.compile(r"\w+(?:['\u2019-]\w+)*|[^\w\s]")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+|\n")


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFC", text).lower())


def _exchanges(file: TextFile, prompted: bool) -> list[tuple[list[str], list[str]]]:
    if not prompted:
        return [([], said) for said in map(_tokens, _BETWEEN_SENTENCES.split(file.text)) if said]
    exchanges = []
    for number, line in enumerate(file.text.split("\n"), 1):
        prompt, _, reply = map(_tokens, line.strip().partition("\t"))
        if prompt and not reply:
            raise ValueError(f"{file.path}, line {number}: expected a prompt, a tab and a reply")
        if prompt:
            exchanges.append((prompt, reply))
    return exchanges


@lru_cache(maxsize=8)
def corpus(file: TextFile, prompted: bool, vocabulary: int, max_words: int) -> Language:
    """A longer sentence is cut into pieces, and a longer prompt is seen by its last words."""
    exchanges = _exchanges(file, prompted)
    if not exchanges:
        raise ValueError(f"{file.path} has no words")
    counts = Counter(word for prompt, reply in exchanges for word in (*prompt, *reply))
    words = ["<end>", "<rare>", *(word for word, _ in counts.most_common(vocabulary))]
    tokens = {word: token for token, word in enumerate(words)}

    prompts, replies = [], []
    follows = np.full((2 + len(words), len(words)), INVALID)
    for exchange in exchanges:
        prompt, reply = ([tokens.get(word, RARE) for word in side] for side in exchange)
        for start in range(0, len(reply), max_words):
            prompts.append(prompt[::-1][:max_words])
            replies.append([*reply[start : start + max_words], END])
            for state, after in pairwise([START, *(2 + token for token in replies[-1])]):
                follows[state, after - 2] = after
    return Language(words, follows, padded(prompts), np.full(len(prompts), START), padded(replies))
