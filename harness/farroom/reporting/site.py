"""A static site: a leaderboard, a page for each suite, and the speed history."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from farroom.errors import InputError
from farroom.reporting import answer, plots
from farroom.reporting.html import render_page, styles_for
from farroom.reporting.outputs import replace_report
from farroom.reporting.page import Page
from farroom.reporting.tables import Tables
from farroom.results import store
from farroom.results.history import read_history
from farroom.results.load import Results
from farroom.results.receipts import Receipt, export_checksum, read_receipts
from farroom.results.sources import ExportedRun, Source, read_sources

INDEX, HISTORY = "index.html", "history.html"


def write_site(
    sources: Sequence[Path], out: Path, history: Path | None = None, verified: Sequence[Path] = ()
) -> list[str]:
    """Replace the site in `out`, and return its pages. The first suite is the leaderboard."""
    if store.holds_results(out):
        raise InputError(f"{out} holds results and their report. Give another --out.")
    suites: dict[str, list[Source]] = defaultdict(list)
    for source in read_sources(sources):
        if not source.records:
            raise InputError(f"{source.path}: holds no trials")
        suites[source.records[0].suite].append(source)
    receipts = read_receipts(verified)
    trends = plots.trends(read_history(history)) if history else []
    tables = {suite: Tables.of(Results(own)) for suite, own in suites.items()}
    pages = {
        suite: Page(own, verification=_verification(own.results, receipts))
        for suite, own in tables.items()
    }
    files = {suite: f"suite-{store.path_name(suite)}.html" for suite in suites}
    links = [("Leaderboard", INDEX), *files.items(), *[("Speed history", HISTORY)] * bool(history)]

    first = next(iter(suites))
    texts = {
        INDEX: render_page(
            "index.html",
            pages[first].styles,
            title="Leaderboard",
            links=links,
            answer=answer,
            pages=pages,
            files=files,
            standings=pages[first].standings,
        ),
        **{files[suite]: page.html(links) for suite, page in pages.items()},
    }
    if history:
        styles = styles_for((), trends)
        texts[HISTORY] = render_page(
            "history.html", styles, title="Speed history", links=links, trends=trends
        )

    def draw(folder: Path) -> None:
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")

    replace_report(out, draw)
    return list(texts)


def _verification(results: Results, receipts: Mapping[str, Receipt]) -> dict[str, str]:
    """An agent is verified if every source that adds to its figures has a receipt."""
    found = {
        id(source): receipts.get(export_checksum(source))
        for source in results.sources
        if isinstance(source, ExportedRun)
    }
    dates: dict[str, list[str]] = defaultdict(list)
    for entry in results.entries:
        receipt = found.get(id(entry.source))
        dates[entry.agent].append(receipt.date if receipt else "")
    return {a: f"verified {min(own)}" if all(own) else "not verified" for a, own in dates.items()}
