"""How good an answer is: the measures, and our score beside the peer's."""

from typing import NamedTuple


class Measure(NamedTuple):
    name: str
    # A difference that these do not show is no loss.
    decimals: int = 3
    lower_is_better: bool = False

    def of(self, value: float) -> dict["Measure", float]:
        return {self: value}


class Score(NamedTuple):
    measure: str
    ours: str
    theirs: str
    worse: bool = False


ACCURACY = Measure("accuracy")
ADJUSTED_RAND = Measure("adjusted Rand", 2)
BIC = Measure("BIC", 2, lower_is_better=True)
HELD_OUT_LIKELIHOOD = Measure("held-out log-likelihood", 2)
LOG_LIKELIHOOD = Measure("log-likelihood")
RMSE = Measure("RMSE", lower_is_better=True)
VARIANCE_KEPT = Measure("variance kept")


def side_by_side(ours: dict[Measure, float], theirs: dict[Measure, float]) -> list[Score]:
    scores = []
    for measure, value in ours.items():
        mine, other = (round(float(each), measure.decimals) for each in (value, theirs[measure]))
        # Written so that a NaN is worse.
        as_good = mine <= other if measure.lower_is_better else mine >= other
        texts = (f"{each:,.{measure.decimals}f}" for each in (mine, other))
        scores.append(Score(measure.name, *texts, worse=not as_good))
    return scores
