"""The sentences that open a report: who leads, and which claims hold."""

import pandas as pd

from farroom.errors import listed
from farroom.reporting.formats import figure, number


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def track_answer(board: pd.DataFrame, shared: pd.DataFrame) -> str:
    """Who leads one track, claiming no more than the ranks do.

    `shared` is the leaderboard on the tasks that all of a track's agents ran, where they differ.
    """
    shared = shared[shared["track"].isin(board["track"]) & shared["rank"].notna()]
    if len(shared) > board["rank"].count():
        return f"On the tasks that all agents ran, {_leader(shared)}"
    ranked, others = board[board["rank"].notna()], list(board[board["rank"].isna()]["agent"])
    if not board["tasks"].any():
        return "No agent has a score to rank."
    if ranked.empty:
        return "The agents' tasks differ, so they are compared task by task and not ranked."
    return _leader(ranked) + (
        f" Not ranked, for lack of tasks: {listed(others)}." if others else ""
    )


def _leader(ranked: pd.DataFrame) -> str:
    best = ranked.iloc[0]
    iqm = figure(best["iqm"], best["iqm_low"], best["iqm_high"])
    scores = f"IQM {iqm}, mean {number(best['mean'])}, over {plural(best['tasks'], 'task')}"
    if len(ranked) == 1:
        return f"{best['agent']} is the only ranked agent: {scores}."
    if best["rank_worst"] == 1:
        return f"{best['agent']} leads: {scores}."
    if ranked["mean_low"].isna().any():
        return f"{best['agent']} scored highest ({scores}), on too few seeds to rank."
    if ranked["iqm"].nunique() == ranked["mean"].nunique() == 1:
        return f"{listed(list(ranked['agent']))} scored the same: {scores}."
    rivals = [agent for agent in ranked[ranked["rank"] == 1]["agent"] if agent != best["agent"]]
    others = listed(rivals) if rivals else "every other agent"
    return f"{best['agent']} scored highest ({scores}), but is not separated from {others}."


def claims_answer(claims: pd.DataFrame) -> str:
    counts = claims["verdict"].value_counts()
    others = [f"{counts[v]} {v}" for v in ("contradicted", "undecided") if v in counts]
    held = f"{counts.get('holds', 0)} of {len(claims)} {'holds' if len(claims) == 1 else 'hold'}"
    return "; ".join([held, *others]) + "."


def scope(trials: pd.DataFrame) -> str:
    done = trials[trials["status"] == "done"]
    seeds = done.groupby(["task", "agent"]).size()
    parts = [plural(trials[column].nunique(), column) for column in ("task", "agent")]
    if len(seeds):
        fewest = f"{seeds.min()} to " * bool(seeds.min() < seeds.max())
        parts.append(fewest + plural(seeds.max(), "seed"))
    return " · ".join([*parts, plural(len(done), "finished trial")])
