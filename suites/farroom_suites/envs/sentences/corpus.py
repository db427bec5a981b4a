"""A user's text as a language.

A sentence is valid if the text has each pair of its neighbouring words, and if it begins with a
word that begins a sentence there: with prompts, a reply to the same prompt.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import pairwise

import numpy as np

from farroom.api import TextFile
from farroom_suites.envs.sentences.language import END, INVALID, Language, padded

AFTER = INVALID + 1
"""The state after a token is this plus the token."""
RARE = 1
"""The token for every word outside the vocabulary."""
_AFTER_A_STOP = r"(?:(?<=[.!?])|(?<=[.!?][\"'\u201d\u2019)]))\s+"
LINES_PER_STOP = 5
"""A text with more full stops than this is prose, whose line breaks may fall anywhere."""


def _exchanges(file: TextFile, prompted: bool) -> list[tuple[list[str], list[str]]]:
    if "\0" in file.text:
        raise ValueError(f"{file.path} has null bytes, so it is not UTF-8 text; save it as UTF-8")
    text = unicodedata.normalize("NFC", file.text).lower()
    marks = "".join(each for each in set(text) if unicodedata.category(each).startswith("M"))
    tokens = re.compile(rf"[\w{marks}]+(?:['\u2019-][\w{marks}]+)*|\S").findall
    if not prompted:
        lines = sum(bool(line.strip()) for line in text.split("\n"))
        prose = LINES_PER_STOP * len(re.findall(_AFTER_A_STOP, text + "\n")) > lines
        sentences = re.split(_AFTER_A_STOP + (r"|\n\s*\n" if prose else r"|\n"), text)
        return [([], said) for said in map(tokens, sentences) if said]
    exchanges = []
    for number, line in enumerate(text.split("\n"), 1):
        sides = [side for side in map(tokens, line.split("\t")) if side]
        if len(sides) not in (0, 2):
            raise ValueError(f"{file.path}, line {number}: expected a prompt, a tab and a reply")
        if sides:
            exchanges.append((sides[0], sides[1]))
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
    first_words: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
    follows = np.full((AFTER + len(words), len(words)), INVALID)
    for exchange in exchanges:
        prompt, reply = ([tokens.get(word, RARE) for word in side] for side in exchange)
        for start in range(0, len(reply), max_words):
            prompts.append(prompt[::-1][:max_words])
            replies.append([*reply[start : start + max_words], END])
            first_words[tuple(prompts[-1])].add(replies[-1][0])
            for token, following in pairwise(replies[-1]):
                follows[AFTER + token, following] = AFTER + following

    # Prompts whose replies may begin with the same words share a state.
    beginnings = {prompt: frozenset(first) for prompt, first in first_words.items()}
    states = {first: row for row, first in enumerate(dict.fromkeys(beginnings.values()))}
    opening_rows = np.full((len(states), len(words)), INVALID)
    for first, row in states.items():
        opening_rows[row, list(first)] = [AFTER + token for token in first]
    openings = len(follows) + np.array([states[beginnings[tuple(prompt)]] for prompt in prompts])
    return Language(
        words, np.vstack([follows, opening_rows]), padded(prompts), openings, padded(replies)
    )
