"""An episode is a sentence, and an action is its next token."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Config, Facts, Setup, Spaces, TextFile
from farroom_suites.envs.program import Move, Program
from farroom_suites.envs.ranges import EPISODES, random_to_expert
from farroom_suites.envs.sentences.corpus import corpus
from farroom_suites.envs.sentences.grammar import grammar
from farroom_suites.envs.sentences.language import BLANK, END, INVALID, Language

_EXCHANGE, _STATE, _ON_SCRIPT, _WRITTEN = range(4)


class SentencesConfig(Config):
    prompts: bool = Field(False, description="Each sentence is the reply to a prompt.")
    corpus: TextFile | None = Field(None, description="A text file, in place of the grammar.")
    vocabulary: int = Field(256, ge=1, le=2048, description="The corpus's commonest words to keep.")
    max_words: int = Field(16, ge=1, le=64, description="The corpus's longer sentences are cut up.")

    @property
    def language(self) -> Language:
        if self.corpus is None:
            return grammar(self.prompts)
        return corpus(self.corpus, self.prompts, self.vocabulary, self.max_words)


class Sentences(Program):
    """The observation is the tokens so far, the latest first, then the prompt's; all one-hot.

    A valid sentence earns 1. In an evaluation a repeated one earns nothing, so saying one safe
    thing cannot win; there, and only there, copies affect each other.
    """

    Config = SentencesConfig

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
        self._follows, self._prompts = self.table(language.follows), self.table(language.prompts)
        self._openings, self._replies = self.table(language.openings), self.table(language.replies)
        self._one_hot = self.table(np.eye(len(self._words) + 1)[:, 1:], torch.float32)
        self._factors = self.table(np.random.default_rng(0).integers(1 << 62, size=self.horizon))

    def begin(self) -> Tensor:
        exchange = self.roll(1) % len(self._prompts)
        blank = torch.full_like(exchange, BLANK).expand(-1, self.horizon)
        return torch.cat(
            [exchange, self._openings.take(exchange), torch.ones_like(exchange), blank], 1
        )

    def _script(self, place: Tensor) -> Tensor:
        return self._replies[self.state[:, _EXCHANGE], place]

    def move(self, action: Tensor) -> Move:
        exchange, at, on_script = self.state[:, :_WRITTEN].unbind(1)
        at = self._follows[at, action]
        on_script = on_script * (action == self._script(self.elapsed - 1))
        written = torch.cat([action[:, None], self.state[:, _WRITTEN:-1]], 1)
        over = (action == END) | (self.elapsed == self.horizon)
        earns = valid = (action == END) & (at != INVALID)
        sentence = ((written + 1) * self._factors).sum(1)
        if self.setup.evaluation:
            earns = valid & ~self._repeats(sentence * valid)
        state = torch.cat([torch.stack([exchange, at, on_script], 1), written], 1)
        return Move(state, earns.float(), over, Facts(valid, outcome=sentence * valid))

    def _repeats(self, sentence: Tensor) -> Tensor:
        """Equal sentences are equally long, so copies that began together end them together."""
        return (sentence[:, None] == sentence).tril_(-1).any(1)

    def see(self, state: Tensor) -> Tensor:
        prompt = self._prompts.index_select(0, state[:, _EXCHANGE])
        tokens = torch.cat([state[:, _WRITTEN:], prompt], 1)
        return self._one_hot.index_select(0, tokens.flatten() + 1).view(len(state), -1)

    def expert(self) -> Tensor:
        """The corpus's next token while the sentence follows it, and otherwise any valid one."""
        valid = (self._follows.index_select(0, self.state[:, _STATE]) != INVALID).cumsum(1)
        pick = self.roll(2, self.elapsed)[:, 1:] % valid[:, -1:].clamp(min=1)
        free, scripted = (valid > pick).byte().argmax(1), self._script(self.elapsed)
        return torch.where(self.state[:, _ON_SCRIPT].bool() & (scripted != BLANK), scripted, free)

    def assess(self, outcomes: Tensor) -> Mapping[str, float]:
        """The share of sentences that are valid, and the share of those that are distinct."""
        valid = outcomes[outcomes != 0].tolist()
        diversity = {"diversity": len(set(valid)) / len(valid)} if valid else {}
        return {"validity": len(valid) / len(outcomes), **diversity}

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        rows = (self._prompts[self.state[copy, _EXCHANGE]], self.state[copy, _WRITTEN:])
        lines = (
            " ".join(self._words[t] for t in row.flip(0).tolist() if t != BLANK) for row in rows
        )
        picture = Image.new("RGB", (640, 64), "white")
        ImageDraw.Draw(picture).text((8, 8), "\n".join(lines), "black", font_size=16)
        return np.array(picture)
