"""What to do next. Each rule gives a step from the facts, or nothing. The urgent come first."""

import math
from collections.abc import Sequence

import numpy as np

from stackdist.errors import listing
from stackdist.report import schedule
from stackdist.report.contributions import AFFORDABLE
from stackdist.report.facts import Facts
from stackdist.report.members import FAILED, NO_TIME, NOT_USED, PER_ROWS
from stackdist.report.verdict import duration, figure

_WORTH_SAVING = 0.05  # of the time to fit, or to predict
_LIGHT = 0.05  # a weight
_ALIKE, _MISCALIBRATED, _ONE_PAIR, _FEW_ROWS, _IDLE = 0.95, 0.02, 0.25, 0.25, 0.4


def next_steps(facts: Facts) -> list[str]:
    rules = [_doubts, _failures, _unfinished]
    if not facts.partial:
        rules += [_test_gap, _setback, _skipped, _no_gain, _unused, _dispensable, _costly]
        rules += [_alike, _calibration, _confused, _outliers, _idle]
    steps = list(filter(None, (rule(facts) for rule in rules)))
    usual = (
        "Add members of other kinds, or with other features: `stackdist recipe best` has many to "
        "copy. Every first-layer fit is reused."
    )
    return [*steps, usual] if len(steps) < 2 and not facts.partial else steps


def _doubts(facts: Facts) -> str | None:
    if not facts.run.record["leaks"]:
        return None
    return "Settle what was flagged as a possible leak before you trust any score here."


def _failures(facts: Facts) -> str | None:
    if not (names := _in_state(facts, FAILED)):
        return None
    return f"Correct or remove {listing(names)}, and run it again. Finished fits are reused."


def _unfinished(facts: Facts) -> str | None:
    if not facts.partial or _in_state(facts, FAILED):
        return None
    if facts.run.record["error"]:
        return "Put right what stopped it, and run it again. Finished fits are reused."
    return "If it is no longer running, run the same command again. Finished fits are reused."


def _test_gap(facts: Facts) -> str | None:
    """The test rows' own noise is taken from the folds' spread, scaled by the numbers of rows."""
    run, stack = facts.run, facts.leaderboard.loc[facts.run.stack["name"]]
    gap = (stack["score"] - stack["test_score"]) * (1 if run.greater_is_better else -1)
    folds, n_tested = run.judge.folds, run.record["test_targets"] or 1
    a_fold = np.mean([len(valid) for _, valid in folds.splits])
    noise = stack["spread"] * np.sqrt(a_fold / len(folds.covered) + a_fold / n_tested)
    if not gap > 4 * noise:
        return None
    remedy = (
        "Look for a column that means something else there."
        if run.dataset.rule
        else "If they are later, or from other groups, say so with --time or --group."
    )
    scores = figure(stack["test_score"]), figure(stack["score"])
    return f"The test rows score {scores[0]}, well short of the folds' {scores[1]}. {remedy}"


def _setback(facts: Facts) -> str | None:
    if not facts.comparison.worse:
        return None
    return "Go back to the recipe of the run before, which was better. Its fits are in the store."


def _skipped(facts: Facts) -> str | None:
    if not (names := _in_state(facts, NO_TIME)):
        return None
    return f"Raise --time-limit, which left out {listing(names)}. The fits so far are reused."


def _no_gain(facts: Facts) -> str | None:
    verdict = facts.run.verdict
    if not verdict or verdict.best is None or ((verdict.gain or 0) > 0 and not verdict.is_chance):
        return None
    return (
        f"Add members that are as good as {verdict.best!r} and err on other rows. So far the stack "
        "is not shown to beat it, and it may do as well alone."
    )


def _unused(facts: Facts) -> str | None:
    names = _in_state(facts, NOT_USED)
    if not (saving := _saving(facts, names)):
        return None
    step = f"Take {listing(names, 8)} out of the recipe, for having no weight in the stack."
    return f"{step} That saves {saving}."


def _dispensable(facts: Facts) -> str | None:
    run, board = facts.run, facts.leaderboard
    first = board[(board["layer"] == 1) & board.index.isin(facts.blends.names)]
    first = first.sort_values(["predict_seconds", "cpu_seconds"], ascending=False)
    unused = first.index[first["state"] == NOT_USED]
    costly = first.index[(first["cpu_seconds"] > 0) & (first["state"] != NOT_USED)]
    if not run.loss_is_metric:  # The stack's own weights know better what the metric needs.
        own = facts.weights[facts.weights["blender"] == run.stack["name"]]
        costly = costly[~costly.isin(own["member"][own["weight"].abs() > _LIGHT])]
    families = costly.groupby(np.array([run.members[name]["family"] for name in costly]))
    ordered = sorted(map(list, families.values()), key=lambda names: costly.get_loc(names[0]))
    names = facts.blends.dispensable(ordered, without=list(unused))
    if not (saving := _saving(facts, names, besides=unused)):
        return None
    return (
        f"Try the recipe without {listing(names, 8)}. That worsens the {run.loss} of a blend of "
        f"the first layer by under {AFFORDABLE:.1%}, and saves {saving}.{_caution(facts, names)}"
    )


def _costly(facts: Facts) -> str | None:
    seconds, table = facts.leaderboard["cpu_seconds"], facts.contributions
    if (name := seconds.idxmax()) not in table.index or seconds[name] < max(60, seconds.sum() / 2):
        return None
    share = table["adds"][name] / table["loss_without"][name]
    if not (facts.run.loss_is_metric and AFFORDABLE < share < 0.01):
        return None
    return (
        f"Find a quicker stand-in for {name!r}. It takes {seconds[name] / seconds.sum():.0%} of "
        f"the CPU time ({duration(seconds[name])}), and lowers a blend's {facts.run.loss} by "
        f"{share:.1%}."
    )


def _alike(facts: Facts) -> str | None:
    table = facts.contributions
    names = table.index[(table["layer"] == 1) & (table["weight"] > 0.01)]
    if len(names) < 2 or not (least := facts.likeness.loc[names, names].min(axis=None)) > _ALIKE:
        return None
    return (
        f"The members that count err alike, with correlations of {least:.3f} or more. A new kind "
        "of model, or new features, will add more than tuning these."
    )


def _calibration(facts: Facts) -> str | None:
    if not facts.run.loss_is_metric or (table := facts.calibration).empty:
        return None
    gaps, rows = table["observed"] - table["predicted"], table["rows"]
    # What chance alone would give is taken off.
    excess = np.average(gaps**2 - 3 * table["error"] ** 2, weights=rows)
    if excess < _MISCALIBRATED**2:
        return None
    return (
        f"The probabilities are off by {np.average(gaps.abs(), weights=rows):.1%} on average. End "
        "the recipe with stackdist.blend.Calibrated or LogLinearPool, which refits no other member."
    )


def _confused(facts: Facts) -> str | None:
    if len(table := facts.confusion) < 4:
        return None
    pairs = np.triu(table.to_numpy() + table.to_numpy().T, 1)
    first, second = np.unravel_index(pairs.argmax(), pairs.shape)
    usual = pairs.sum() / math.comb(len(table), 2)
    if pairs.max() < max(30, _ONE_PAIR * pairs.sum(), 2 * usual):
        return None
    one, other = table.index[[first, second]].tolist()
    return (
        f"Look for features that tell {one!r} from {other!r}: that pair makes "
        f"{pairs.max() / pairs.sum():.0%} of the wrong labels."
    )


def _outliers(facts: Facts) -> str | None:
    count = min(len(facts.worst_rows), len(facts.run.judge.folds.covered) // 100)
    if not count or (share := facts.worst_rows["share_of_loss"][:count].sum()) < _FEW_ROWS:
        return None
    loss = "log loss" if facts.classifies else "squared error"
    return (
        f"Check the targets of the worst rows, such as {listing(facts.worst_rows.index[:3])}: "
        f"{count} of them make {share:.0%} of the {loss}."
    )


def _idle(facts: Facts) -> str | None:
    jobs = facts.timeline
    if schedule.span(jobs) < 60 or (idle := schedule.idle_share(jobs, facts.run)) < _IDLE:
        return None
    seconds = jobs["ended"] - jobs["began"]
    return (
        f"Ask for fewer cores, or add members: they were idle for {idle:.0%} of the time. The "
        f"longest job, of {jobs['member'][seconds.idxmax()]!r}, took {duration(seconds.max())}."
    )


def _in_state(facts: Facts, state: str) -> list[str]:
    return facts.leaderboard.index[facts.leaderboard["state"] == state].tolist()


def _saving(facts: Facts, names: Sequence[str], besides: Sequence[str] = ()) -> str | None:
    """`besides` go too. Work that is shared with a member that stays is not saved."""
    members, gone = facts.run.members, {*names, *besides}
    staying = {member["family"] for name, member in members.items() if name not in gone}
    costs = facts.leaderboard[["predict_seconds", "cpu_seconds"]]
    saved = costs.loc[[name for name in names if members[name]["family"] not in staying]].sum()
    if not ((shares := (saved / costs.sum()).fillna(0)) >= _WORTH_SAVING).any():
        return None
    return (
        f"{shares.iloc[0]:.0%} of the time to predict ({duration(saved.iloc[0])} for {PER_ROWS:,} "
        f"rows) and {shares.iloc[1]:.0%} of a fresh run's CPU time ({duration(saved.iloc[1])})"
    )


def _caution(facts: Facts, names: Sequence[str]) -> str:
    """For readers of theirs that are more than a weighted mean."""
    readers = []
    for reader, member in facts.run.members.items():
        weights = np.array(list((member["weights"] or {}).values()))
        is_mean = weights.dtype.kind == "f" and np.isclose(np.abs(weights).sum(), 1)
        if member["used"] and not is_mean and set(names) & set(member["inputs"]):
            readers.append(reader)
    return f" But {listing(readers)} may get more from them: compare the runs." * bool(readers)
