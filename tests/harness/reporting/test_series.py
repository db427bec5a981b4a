import io

from PIL import Image

from farroom.reporting.maps import draw_maps
from farroom.reporting.series import find_series
from farroom.reporting.tables import Tables
from farroom.results import store
from farroom.results.export import export
from farroom.results.load import load
from farroom.results.records import Visits
from farroom.running.files import seal
from tests.harness.results.synthetic import cell, farroom, write_run


def on(task, agent, score, settings=(), **figures):
    protocol = {"demonstrations": 20, "env.seed": 0, "env.horizon": 1, **dict(settings)}
    columns = {name: [value] for name, value in figures.items()}
    return cell(
        task, agent, [score], protocol=protocol, protocol_id=store.digest(protocol), **columns
    )


def found(folder, *cells):
    series = find_series(Tables.of(load(write_run(folder, *cells))))
    return {
        (s.title, s.across): s.points[["agent", "x", "score"]].to_numpy().tolist() for s in series
    }


def test_tasks_that_differ_in_one_number_are_a_series_unless_it_is_a_seed(tmp_path):
    horizons = [on(f"h{n}", "bc", -n * n, {"env.horizon": n}) for n in (2, 4, 8)]
    layouts = [on(f"s{n}", "bc", 0, {"env.seed": n}) for n in (1, 2, 3)]
    expected = [["bc", 2, -4], ["bc", 4, -16], ["bc", 8, -64]]
    assert found(tmp_path / "run", *horizons, *layouts) == {("h2, h4, h8", "horizon"): expected}
    assert farroom("report", tmp_path / "run", "--out", tmp_path / "run") == 0
    (figure,) = (tmp_path / "run" / "figures").glob("series-*.svg")
    assert ">Cost<" in figure.read_text()
    assert "$" not in figure.read_text()


def test_labels_are_plotted_as_they_were_counted_and_other_sweeps_as_they_were_set(tmp_path):
    asked = [on("t", f"dagger[queries={n}]", n, expert_queries=n - 1) for n in (2, 4, 8)]
    shown = [on(f"d{n}", "bc", n, {"demonstrations": n}, demonstrations=n) for n in (1, 2, 3)]
    wide = [on("t", f"ppo[width={n}]", n) for n in (3, 4, 5)]
    assert found(tmp_path, *asked, *shown, *wide) == {
        ("d1, d2, d3", "Demonstrations"): [["bc", n, n] for n in (1, 2, 3)],
        ("t", "Expert queries"): [["dagger", n - 1, n] for n in (2, 4, 8)],
        ("t", "width"): [["ppo", n, n] for n in (3, 4, 5)],
    }


def test_agents_of_another_sweep_stay_apart_in_a_plot_of_labels(tmp_path):
    cells = [
        on(f"d{n}", f"bc[width={width}]", 0, {"demonstrations": n}, demonstrations=n)
        for n in (1, 2, 3)
        for width in (2, 64)
    ]
    (points,) = found(tmp_path, *cells).values()
    assert {agent for agent, _, _ in points} == {"bc[width=2]", "bc[width=64]"}


def test_a_recovered_reward_is_drawn_apart_from_the_visits_even_after_an_export(tmp_path):
    run = write_run(tmp_path / "run", cell("t", "airl", [1]), cell("t", "bc", [1]), extras=True)
    (file,) = run.glob(f"trials/t/airl/*/*/{store.VISITS}")
    visits = store.read_record(file, Visits).model_copy(update={"rewards": [-5.0, 2.0]})
    file.write_text(visits.model_dump_json())
    seal(file.parent)
    export(run, tmp_path / "kept")
    maps = {(m.kind, m.agent): m.png for m in draw_maps(load(tmp_path / "kept"), ["t"])}
    assert set(maps) == {("map", "airl"), ("map", "bc"), ("reward", "airl")}
    for kind, brighter in (("map", 0), ("reward", 1)):
        grey = Image.open(io.BytesIO(maps[kind, "airl"])).convert("L")
        assert (grey.getpixel((15, 5)) > grey.getpixel((5, 5))) == brighter
