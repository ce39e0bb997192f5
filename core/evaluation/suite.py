"""Run the tests on a layer: the call behind the Processing algorithm and the command line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..attributes.labels import label_key
from ..errors import InputError
from ..finder import Measure, Similarity
from ..language import tr
from ..model.network import load_model
from ..model.pattern import PATTERN_PATH
from ..progress import SILENT, Progress
from ..regions.points import Points
from .baselines import COUNTING, TOTALS
from .lookalikes import hidden_categories, lookalikes, without_categories
from .protocol import Protocol, Trial
from .rankers import Engine, Pool, Ranker
from .recognition import rank_copies, scattered, second_survey, stable
from .rectangles import Layer
from .scores import Outcome, Score, mean_scores
from .truth import Truth

OURS = "Similar Regions"
LAYOUT_ALONE = "Layout alone (LAYOUT 1)"
POINTS_ALONE = "Points alone (no LAYERS)"
SAME_PATTERN = "Same pattern"
ROOT_COUNTS = COUNTING["root"].name
BASELINES = (*TOTALS, *COUNTING, "cnn", "pattern")

# Each stage, the tests that it runs, and its rough share of the time.
_STAGES = (
    (rank_copies, (Trial.PAPER, Trial.REFRAMED), 4),
    (second_survey, (Trial.SURVEY,), 6),
    (hidden_categories, (Trial.HIDDEN,), 2),
    (stable, (Trial.STABLE,), 3),
    (scattered, (Trial.SCATTERED,), 1),
)
# The other tests alter or move the points alone, so a further layer would give the answer away.
_WITH_LAYERS = {Trial.AGREEMENT, Trial.SIGNATURE, Trial.HIDDEN}
_DEFAULTS, _STANDARD = Similarity(), Protocol()


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The outcomes on a layer, the protocol as fitted to it, and the measures' names."""

    points: Points
    protocol: Protocol
    regions: int
    ours: Sequence[str]
    baselines: Sequence[str]
    outcomes: Sequence[Outcome]
    # Whether the first setting is Similar character. If not, it is Same pattern.
    character: bool = False

    def of(self, trial: Trial, free: bool = False) -> list[Outcome]:
        """A test's outcomes in its main metric: one for each setting or task, if it ran."""
        return [
            outcome
            for outcome in self.outcomes
            if outcome.trial is trial and outcome.metric != "HR@10" and outcome.free == free
        ]

    def scores(self, trial: Trial, free: bool = False) -> dict[str, Score]:
        """Each measure's score in a test: its worst setting in Paper, its mean in Agreement."""
        outcomes = self.of(trial, free)
        if trial is Trial.AGREEMENT:
            return mean_scores([outcome.scores for outcome in outcomes])
        names = outcomes[0].scores if outcomes else ()
        return {
            name: min((outcome.scores[name] for outcome in outcomes), key=lambda s: s.value)
            for name in names
        }

    def best_baseline(self, trial: Trial) -> str | None:
        """The baseline with the highest score in a test, if any took part."""
        scores = self.scores(trial)
        names = [name for name in self.baselines if name in scores]
        return max(names, key=lambda name: scores[name].value, default=None)


def evaluate(
    points: Points,
    settings: Similarity | Mapping[str, Similarity] = _DEFAULTS,
    protocol: Protocol = _STANDARD,
    progress: Progress = SILENT,
    baselines: Sequence[str] = BASELINES,
    truths: Sequence[Truth] = (),
) -> Evaluation:
    """Score the engine, at one setting or at several named ones, beside some `BASELINES`.

    All get the same regions, copies and halves. The first setting is also ranked by its layout
    alone, which costs little more. Agreement runs if there are `truths`, in the frame of `points`.

    Example:
        evaluation = evaluate(points, Similarity(), Protocol(queries=100))
        print(f"{evaluation.scores(Trial.REFRAMED)[OURS]:.3f}")
    """
    named = {OURS: settings} if isinstance(settings, Similarity) else settings
    first = next(iter(named.values()))
    ours, rivals = rankers_of(named, baselines)
    measures = [*ours, *rivals]
    alone = [m.on_points_alone() if isinstance(m, Engine) else m for m in measures]
    points = without_ignored(points, first)
    protocol = protocol.fitted(points)
    layer = Layer(points)
    boxes = protocol.draw(layer, protocol.regions, protocol.more_than, protocol.rng(), progress)
    if not len(boxes):
        raise InputError(
            tr(
                "No random region of about {:,.0f} m holds more than {} points. Choose a "
                "larger region size."
            ).format(protocol.region_size, protocol.more_than)
        )
    pool = Pool(layer, boxes, progress)
    if not truths:
        others = tuple(trial for trial in protocol.trials if trial is not Trial.AGREEMENT)
        protocol = replace(protocol, trials=others or protocol.trials)
    outside = (partial(lookalikes, truths=truths), (Trial.AGREEMENT, Trial.SIGNATURE), 2)
    stages = [stage for stage in (outside, *_STAGES) if set(stage[1]) & set(protocol.trials)]
    ends = np.cumsum([0, *(share for _, _, share in stages)])
    outcomes = []
    for (run, trials, _), start, end in zip(stages, ends / ends[-1], ends[1:] / ends[-1]):
        titles = [trial.value for trial in trials if trial in protocol.trials]
        progress.info(tr("Testing: {}").format(" and ".join(titles)))
        taking_part = measures if set(trials) <= _WITH_LAYERS else alone
        outcomes += run(pool, taking_part, protocol, progress.part(start, end))
    progress.step(1)
    names = [[measure.name for measure in group] for group in (ours, rivals)]
    return Evaluation(
        points, protocol, len(boxes), names[0], names[1], outcomes, is_character(first)
    )


def is_character(similarity: Similarity) -> bool:
    """Whether a setting's measure is Similar character."""
    return similarity.measure.definition.seeks_kind


def rankers_of(
    settings: Mapping[str, Similarity], baselines: Sequence[str]
) -> tuple[list[Engine], list[Ranker]]:
    """The engine at each setting, then the first one's layout alone; and the named baselines."""
    first = next(iter(settings.values()))
    ours = [Engine(name, similarity) for name, similarity in settings.items()]
    if first.layout < 1:
        ours.append(Engine(LAYOUT_ALONE, replace(first, layout=1, layers=()), searches=False))
    if first.layers:
        ours.append(Engine(POINTS_ALONE, replace(first, layers=()), searches=False))
    # Same pattern is a baseline of the other measure only.
    return ours, [_baseline(name) for name in baselines if name != "pattern" or is_character(first)]


def _baseline(name: str) -> Ranker:
    if name == "cnn":
        model = load_model(PATTERN_PATH.with_name("paper.npz"))
        return Engine("Max-pooled CNN (paper)", Similarity(layout=1, model=model))
    if name == "root":
        return Engine(ROOT_COUNTS, Similarity(0, measure=Measure.PATTERN), COUNTING[name])
    if name == "pattern":
        return Engine(SAME_PATTERN, Similarity(measure=Measure.PATTERN))
    return TOTALS[name] if name in TOTALS else COUNTING[name]


def without_ignored(points: Points, similarity: Similarity) -> Points:
    """Categories of weight 0 go for the baselines too, and no region is drawn for their sake."""
    weights = similarity.category_weights
    ignored = {label_key(label) for label, weight in weights.items() if weight == 0}
    return without_categories(
        points, np.flatnonzero([k in ignored for k in points.attributes.keys])
    )
