"""A small English with two nested agreements of number.

    these old dogs near that cat which often sleeps rarely bark .

Several such clauses can be joined by "and". With prompts, the reply agrees with both of the
question's nouns:

    who heard these dogs near that cat ?    they often bark behind one small bird .
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from farroom_suites.envs.sentences.language import BLANK, INVALID, START, Language, padded

PROMPTS = 4096


class Slot(NamedTuple):
    forms: tuple[str, ...]
    """The words that fit: one list, or the singular's and the plural's."""
    noun: int = 0
    """The noun whose grammatical number chooses between the two lists."""
    optional: bool = False
    new_clause: bool = False
    """The nouns after it are free to have other numbers."""


DETERMINER = ("this that one", "these those some")
NOUN = ("dog cat bird fox owl", "dogs cats birds foxes owls")
VERB = ("barks sleeps sings waits", "bark sleep sing wait")
ADJECTIVE = Slot(("old small quiet red",), optional=True)
ADVERB = Slot(("often rarely still",), optional=True)
PLACE = Slot(("near behind under",))
STOP = Slot((".",))
AND = Slot(("and",), new_clause=True)


def _phrase(noun: int) -> list[Slot]:
    return [Slot(DETERMINER, noun), ADJECTIVE, Slot(NOUN, noun)]


SENTENCE = [
    *(*_phrase(0), PLACE, *_phrase(1)),
    *(Slot(("which",)), ADVERB, Slot(VERB, 1), ADVERB, Slot(VERB, 0), STOP),
]
QUESTION = [Slot(("who",)), Slot(("heard saw",)), *_phrase(0), PLACE, *_phrase(1), Slot(("?",))]
REPLY = [Slot(("it", "they"), 0), ADVERB, Slot(VERB, 0), ADVERB, PLACE, *_phrase(1), STOP]

Numbers = tuple[int | None, int | None]
"""Each noun's grammatical number: singular, plural or still open."""


def _onward(slots: list[Slot], place: int, numbers: Numbers) -> dict[str, tuple[int, Numbers]]:
    """The words that may come next, and the place and numbers after each."""
    slot = slots[place]
    found = _onward(slots, place + 1, numbers) if slot.optional else {}
    for number, words in enumerate(slot.forms):
        after = (None, None) if slot.new_clause else numbers
        if len(slot.forms) > 1:
            if numbers[slot.noun] not in (None, number):
                continue
            after = (number, numbers[1]) if slot.noun == 0 else (numbers[0], number)
        found |= dict.fromkeys(words.split(), (place + 1, after))
    return found


@cache
def grammar(prompted: bool, clauses: int = 1) -> Language:
    question, answer = (QUESTION, REPLY) if prompted else ([], SENTENCE)
    answer = [*answer[:-1], AND] * (clauses - 1) + answer
    slots = [*question, *answer]
    every = (word for slot in [STOP, *slots] for form in slot.forms for word in form.split())
    words = list(dict.fromkeys(every))
    either = (None, 0, 1)
    states: list[tuple[int, Numbers] | None] = [
        *product(range(len(slots) + 1), product(either, either))
    ]
    states.insert(INVALID, None)
    follows = np.full((len(states), len(words)), INVALID)
    for row, state in zip(follows, states, strict=True):
        if state is not None and state[0] < len(slots):
            for word, after in _onward(slots, *state).items():
                row[words.index(word)] = states.index(after)

    rng, prompts, openings = np.random.default_rng(0), [], []
    for _ in range(PROMPTS if prompted else 1):
        at, prompt = START, list[int]()
        while prompted and prompt[:1] != [words.index("?")]:
            (valid,) = np.nonzero(follows[at] != INVALID)
            prompt.insert(0, int(valid[rng.integers(len(valid))]))
            at = follows[at, prompt[0]]
        prompts.append(prompt)
        openings.append(at)
    free = np.full((len(prompts), len(answer)), BLANK)
    return Language(words, follows, padded(prompts), np.array(openings), free)
