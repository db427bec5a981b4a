"""An episode is a sentence, and an action is its next token."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from pydantic import Field, model_validator
from torch import Tensor

from farroom.api import Blueprint, Config, Facts, Setup, Spaces, TextFile
from farroom_suites.envs.ranges import EPISODES, random_to_expert
from farroom_suites.envs.sentences.corpus import corpus
from farroom_suites.envs.sentences.grammar import grammar
from farroom_suites.envs.sentences.language import BLANK, END, INVALID, Language
from farroom_suites.envs.tensor_environment import TensorEnvironment, Time, Transition


class SentencesConfig(Config):
    prompts: bool = Field(False, description="Make each sentence the reply to a prompt.")
    clauses: int = Field(1, ge=1, le=8, description="Clauses in each of the grammar's sentences.")
    corpus: TextFile | None = Field(
        None, description="A text file of sentences to use instead of the grammar."
    )
    vocabulary: int = Field(
        256, ge=1, le=2048, description="Number of the corpus's commonest words to keep."
    )
    max_words: int = Field(
        16, ge=1, le=64, description="Split the corpus's sentences into at most this many words."
    )

    @model_validator(mode="after")
    def _joins_only_the_grammars_sentences(self) -> Self:
        if self.clauses > 1 and (self.prompts or self.corpus is not None):
            raise ValueError("clauses must be 1 with prompts or a corpus")
        return self

    @property
    def language(self) -> Language:
        if self.corpus is None:
            return grammar(self.prompts, self.clauses)
        return corpus(self.corpus, self.prompts, self.vocabulary, self.max_words)


class State(NamedTuple):
    exchange: Tensor
    """The index of the prompt and of its reply in the corpus."""
    node: Tensor
    """The state of the language's automaton."""
    on_script: Tensor
    """Whether every token so far is that of the corpus's reply."""
    written: Tensor
    """[B, horizon]: the tokens so far, the latest first."""


class Sentences(TensorEnvironment[State]):
    """Write a valid sentence, one token at a time.

    The observation is the tokens so far, the latest first, then the prompt's; all one-hot.
    A valid sentence earns 1. In an evaluation a repeated one earns nothing, so saying one safe
    thing cannot win; there, and only there, copies affect each other.
    """

    Config = SentencesConfig
    added_settings = frozenset({"clauses"})
    explanations: ClassVar[Mapping[str, str]] = {
        "validity": "The share of evaluated sentences that are valid.",
        "diversity": "The share of the valid sentences that are distinct.",
    }

    @classmethod
    def blueprint(cls, config: SentencesConfig) -> Blueprint:
        language = config.language
        tokens, length = len(language.words), language.replies.shape[1]
        spaces = Spaces(((length + language.prompts.shape[1]) * tokens,), torch.float32, tokens)
        return Blueprint(
            spaces,
            version=1,
            horizon=length,
            tensor_program=True,
            has_success=True,
            has_expert=True,
            score_range=random_to_expert(cls, config, spaces),
            score_bounds=(0.0, 1.0),
            evaluation_episodes=EPISODES,
            assessments=("validity", "diversity"),
        )

    def __init__(self, config: SentencesConfig, setup: Setup) -> None:
        language = config.language
        super().__init__(config, setup, language.replies.shape[1])
        self._words = language.words
        self._follows, self._prompts = (
            self.constant(language.follows),
            self.constant(language.prompts),
        )
        self._openings, self._replies = (
            self.constant(language.openings),
            self.constant(language.replies),
        )
        self._one_hot = self.constant(np.eye(len(self._words) + 1)[:, 1:], torch.float32)
        self._factors = self.constant(np.random.default_rng(0).integers(1 << 62, size=self.horizon))

    def initial_state(self, time: Time) -> State:
        exchange = self.integers(1, time.episode)[:, 0] % len(self._prompts)
        on_script = torch.ones_like(exchange, dtype=torch.bool)
        blank = exchange.new_full((len(exchange), self.horizon), BLANK)
        return State(exchange, self._openings.take(exchange), on_script, blank)

    def transition(self, state: State, action: Tensor, time: Time) -> Transition[State]:
        node = self._follows[state.node, action]
        on_script = state.on_script & (action == self._replies[state.exchange, time.step - 1])
        written = torch.cat([action[:, None], state.written[:, :-1]], 1)
        over = (action == END) | (time.step == self.horizon)
        earns = valid = (action == END) & (node != INVALID)
        sentence = ((written + 1) * self._factors).sum(1)
        if self.setup.evaluation:
            earns = valid & ~self._repeats(sentence * valid)
        state = State(state.exchange, node, on_script, written)
        return state, earns.float(), over, Facts(valid, outcome=sentence * valid)

    def _repeats(self, sentence: Tensor) -> Tensor:
        """Equal sentences are equally long, so copies that began together end them together."""
        return (sentence[:, None] == sentence).tril_(-1).any(1)

    def observe(self, state: State, time: Time) -> Tensor:
        tokens = torch.cat([state.written, self._prompts.index_select(0, state.exchange)], 1)
        return self._one_hot.index_select(0, tokens.flatten() + 1).view(len(tokens), -1)

    def expert(self) -> Tensor:
        """The corpus's next token while the sentence follows it, and otherwise any valid one."""
        exchange, node, on_script, _ = self.state
        valid = (self._follows.index_select(0, node) != INVALID).cumsum(1)
        pick = self.integers(2, *self.time)[:, 1:] % valid[:, -1:].clamp(min=1)
        free, scripted = (valid > pick).byte().argmax(1), self._replies[exchange, self.elapsed]
        return torch.where(on_script & (scripted != BLANK), scripted, free)

    def assess(self, outcomes: Tensor) -> Mapping[str, float]:
        """The share of sentences that are valid, and the share of those that are distinct."""
        valid = outcomes[outcomes != 0].tolist()
        diversity = {"diversity": len(set(valid)) / len(valid)} if valid else {}
        return {"validity": len(valid) / len(outcomes), **diversity}

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        rows = (self._prompts[self.state.exchange[copy]], self.state.written[copy])
        lines = (
            " ".join(self._words[t] for t in row.flip(0).tolist() if t != BLANK) for row in rows
        )
        picture = Image.new("RGB", (640, 64), "white")
        ImageDraw.Draw(picture).text((8, 8), "\n".join(lines), "black", font_size=16)
        return np.array(picture)
