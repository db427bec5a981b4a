import pytest

import farroom
from farroom.api import Setup
from farroom.measuring.evaluation import play
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import read_suite
from farroom_suites.envs.sentences.environment import Sentences, SentencesConfig
from farroom_suites.envs.sentences.grammar import grammar
from farroom_suites.envs.sentences.language import END, INVALID, START
from tests.harness.results.synthetic import farroom as command
from tests.trials import CPU

TEXT = "The café is open. The cat isn't!\nThe cat is out.\n"
SUITE = 'seeds = 1\nsteps = 9\n[agents.bc]\n[tasks.t]\nenv = "sentences"\ncorpus = "text.txt"\n'


def accepts(language, sentence, state=START):
    for word in sentence.split():
        state = language.follows[state, language.words.index(word)]
    return state != INVALID and language.words.index(word) == END


@pytest.mark.parametrize(
    ("prompted", "sentence", "valid"),
    [
        (False, "these old dogs near that cat which often sleeps rarely bark .", True),
        (False, "these old dogs near that cat which often sleeps rarely barks .", False),
        (False, "these dogs near that cat which sleep bark .", False),
        (False, "this dogs near that cat which sleeps bark .", False),
        (False, "these dogs .", False),
        (
            True,
            "who heard these dogs near that cat ? they often bark behind one small bird .",
            True,
        ),
        (True, "who heard these dogs near that cat ? it barks behind one bird .", False),
        (True, "who heard these dogs near that cat ? they bark behind some birds .", False),
    ],
)
def test_the_grammar_demands_each_agreement(prompted, sentence, valid):
    assert accepts(grammar(prompted), sentence) == valid


def test_each_clause_has_agreements_of_its_own():
    plural, singular = (
        "some dogs near some cats which bark sing",
        "one dog near one cat which barks",
    )
    assert accepts(grammar(False, 2), f"{plural} and {singular} sings .")
    assert not accepts(grammar(False, 2), f"{plural} and {singular} sing .")
    assert not accepts(grammar(False, 2), f"{plural} .")
    with pytest.raises(ValueError, match="clauses must be 1 with prompts"):
        SentencesConfig(clauses=2, prompts=True)


def evaluated(policy, **settings):
    config = SentencesConfig(**settings)
    env = Sentences(config, Setup(128, 0, CPU, evaluation=True))
    counts = play(env, Sentences.blueprint(config), lambda seen, first: policy(env), 128)
    return counts.episodes()["score"].mean(), env.assess(counts.outcomes)


def test_one_safe_sentence_is_valid_but_scores_next_to_nothing():
    score, assessed = evaluated(lambda env: env.expert()[:1].expand(128))
    assert (score, assessed) == (1 / 128, {"validity": 1, "diversity": 1 / 128})
    assert evaluated(lambda env: env.expert()) == (1, {"validity": 1, "diversity": 1})
    assert evaluated(lambda env: env.expert() * 0) == (0, {"validity": 0})


def task(folder, content, more=""):
    folder.mkdir(exist_ok=True)
    (folder / "text.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    (folder / "suite.toml").write_text(SUITE + more)
    return make_plan(read_suite(folder / "suite.toml"), Selection(), "cpu", 1).pairs[0].task


def said(language):
    return [" ".join(language.words[t] for t in row if t > END) for row in language.replies]


def test_a_corpus_is_cut_into_sentences_and_long_ones_into_pieces(tmp_path):
    language = task(tmp_path, TEXT).config.language
    assert said(language) == ["the café is open .", "the cat isn't !", "the cat is out ."]
    assert accepts(language, "the café is out . <end>", language.openings[0])
    assert not accepts(language, "the café isn't ! <end>", language.openings[0])
    small = task(tmp_path, TEXT, "max_words = 4\nvocabulary = 2").config.language
    assert said(small)[:2] == ["the <rare> is <rare>", "<rare>"]


def test_the_expert_says_only_the_corpuss_own_sentences(tmp_path):
    task(tmp_path, TEXT)
    _, assessed = evaluated(lambda env: env.expert(), corpus=str(tmp_path / "text.txt"))
    assert assessed == {"validity": 1, "diversity": 3 / 128}


def test_a_corpus_is_identified_by_its_text_however_and_wherever_it_was_saved(tmp_path):
    clean = task(tmp_path / "a", TEXT).protocol
    assert task(tmp_path / "b", "\ufeff" + TEXT.replace("\n", "\r\n")).protocol == clean
    assert task(tmp_path / "a", TEXT + "More.").protocol != clean


@pytest.mark.parametrize(
    ("content", "more", "words"),
    [
        (TEXT.encode("utf-16"), "", "not UTF-8"),
        (TEXT.encode("cp1252"), "", "not UTF-8"),
        ("The cat.".encode("utf-16-le"), "", "not UTF-8"),
        ("Hi?\tHello.\t7\n", "prompts = true", "line 1: expected a prompt, a tab and a reply"),
        (TEXT, "evaluation_episodes = 64", "judges 1024 episodes together"),
        (" \n", "", "has no words"),
        (b"a" * 16_000_001, "", "more than 16,000,000 bytes"),
        (
            "Hi?\tHello.\n\nno tab\n",
            "prompts = true",
            "line 3: expected a prompt, a tab and a reply",
        ),
    ],
    ids=["utf-16", "cp1252", "no mark", "three columns", "episodes", "blank", "large", "no tab"],
)
def test_a_bad_corpus_is_refused_with_the_cause(tmp_path, content, more, words):
    with pytest.raises(farroom.InputError, match=words):
        task(tmp_path, content, more)


def test_a_clone_learns_a_users_replies_and_can_be_watched(tmp_path):
    task(tmp_path, "Who is it?\tIt is me.\nWhere are you?\tI am here.\n", "prompts = true")
    options = {"set": {"agents.bc.updates": 100}, "report": False, "device": "cpu"}
    (trial,) = farroom.run(
        tmp_path / "suite.toml", out=tmp_path / "run", **options
    ).trials.itertuples()
    assert (trial.validity, trial.diversity) == (1, 2 / 1024)
    assert command("watch", tmp_path / "run", "--video", tmp_path / "reply.gif") == 0
    task(tmp_path, "Where are you?\tI am here.\nWho is it?\tIt is me.\n", "prompts = true")
    assert command("watch", tmp_path / "run", "--video", tmp_path / "other.gif") == 2


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ('A cat\nsat. "It\nran." Oh\n\nEnd', ["a cat sat .", '" it ran . "', "oh", "end"]),
        ("one line\nanother line\n", ["one line", "another line"]),
        ("यह किताब है", ["यह किताब है"]),
    ],
    ids=["wrapped prose", "lines", "combining marks"],
)
def test_sentences_and_words_end_where_a_reader_would_end_them(tmp_path, text, sentences):
    assert said(task(tmp_path, text).config.language) == sentences


def test_a_reply_is_valid_only_for_a_prompt_that_it_can_follow(tmp_path):
    language = task(tmp_path, "a\tyes\nb\tno\nb\tyes\n", "prompts = true").config.language
    valid = [
        [accepts(language, f"{w} <end>", at) for w in ("yes", "no")] for at in language.openings
    ]
    assert valid == [[True, False], [True, True], [True, True]]
