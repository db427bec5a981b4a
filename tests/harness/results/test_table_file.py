import pytest

from farroom.errors import InputError
from farroom.results.score_files import read_reference, read_scores
from farroom.results.table_file import read_table

HEADER = "agent,task,seed,score\n"


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "file.csv").write_bytes(text.encode(encoding))
        return tmp_path / "file.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a,t,0,1234.5\na,t,1,-2\n",
        "\ufeffagent,task,seed,score\r\na,t,0,1234.5\r\na,t,1,-2",
        "agent;task;seed;score\na;t;0;1234,5\na;t;1;-2\n",
        "sep=;\nagent;task;seed;score\na;t;0;1.234,5\na;t;1;\u22122\n",
        "agent\ttask\tseed\tscore\na\tt\t0\t1\u00a0234,5\na\tt\t1\t-2\n",
        " Agent , TASK,Seed ,Score\n a , t ,0, 1234.5\na,t,1.0,-2e0\n",
        'Scores, by "agent\n,,,\n' + HEADER + '\na,t,0,"1,234.5"\n,,,\na,t,1,-2\n\n',
        ',score,note,seed,task,agent,\n0,1234.5,"two\nlines",0,t,a,\n1,-2,,1,t,a\n',
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_scores(save, text):
    rows = [(r.agent, r.task, r.seed, r.figures.score) for r in read_scores(save(text))]
    assert rows == [("a", "t", 0, 1234.5), ("a", "t", 1, -2)]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (HEADER + "a,t,0,1\n\na,t,0,2\n", "line 4: duplicate of line 2"),
        ("Title\n" + HEADER + "a,t,0,\n", "line 3: score is empty"),
        (HEADER + "a,t,0,nan\na,t,1,inf\na,t,2,1e999\n", "(?s)line 2.*line 3.*line 4.*finite"),
        (HEADER + "a,t,0,1_0\n", "line 2: score is '1_0'"),
        (HEADER + "a,t,0.5,1\n", "line 2: seed is '0.5'; expected a whole number"),
        (HEADER + ",t,0,1\n", "line 2: agent is empty"),
        (HEADER + "a,t,0,1,5\n", "line 2: more cells than the header"),
        (HEADER + 'a,t,0,"1,234"\n', "line 2: .*ambiguous; write 1234 for thousands or 1.234"),
        ("agent;task;seed;score\na;t;0;1.234\n", "line 2: .*ambiguous"),
        ("agent;task;seed;score\na;t;0;1.5\na;t;1;2,5\n", "line 3: .*but line 2 has '1.5'"),
        (HEADER + 'a,"t,0,1\na,t,1,2\n', "line 2: broken quoting"),
        ("agent,game,seed,score\na,t,0,1\n", "no column task.*found agent, game"),
        ("agent,task,seed,score,Score\na,t,0,1,2\n", "two columns are called score"),
        ("agent,task,seed,score,success\na,t,0,1,80\n", "line 2: success is 80"),
        (HEADER, "no rows"),
        ("", "no text"),
    ],
)
def test_a_wrong_or_ambiguous_file_is_refused_with_its_line(save, text, told):
    with pytest.raises(InputError, match=told):
        read_scores(save(text))


def test_other_numbers_in_the_column_settle_an_ambiguous_one(save):
    assert read_table(save("x;y\n1.234;0\n0.5;0\n"), ["x"]).numbers("x") == [1.234, 0.5]
    assert read_table(save("x;y\n1.234;0\n0,5;0\n"), ["x"]).numbers("x") == [1234, 0.5]


def test_another_encoding_is_refused_with_the_fix(save):
    with pytest.raises(InputError, match="Save it as 'CSV UTF-8'"):
        read_scores(save(HEADER + "é,t,0,1\n", "cp1252"))


def test_names_that_look_like_numbers_or_gaps_stay_text(save):
    (record,) = read_scores(save(HEADER + "NA,007,9007199254740993,1\n"))
    assert (record.agent, record.task, record.seed) == ("NA", "007", 9007199254740993)


def test_a_file_may_have_one_column(save):
    assert read_table(save("Action\r\n3\r\n0\r\n"), ["action"]).integers("action") == [3, 0]


@pytest.mark.parametrize(
    ("rows", "told"),
    [("t,5,5\n", "line 2: low and high are both 5"), ("t,0,1\nt,0,2\n", "line 3: duplicate")],
)
def test_a_reference_that_cannot_normalise_is_refused(save, rows, told):
    with pytest.raises(InputError, match=told):
        read_reference(save("task,low,high\n" + rows))
