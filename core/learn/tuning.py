"""Training on a user's layer, judged against the bundled model on a part that it never saw."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Union

import numpy as np

from ..errors import InputError
from ..evaluation.protocol import Protocol, Trial
from ..evaluation.scores import Score
from ..evaluation.suite import Evaluation, evaluate
from ..finder import Similarity
from ..language import tr
from ..measures.character.similar_character import SimilarCharacter
from ..measures.measure import SimilarityMeasure
from ..measures.pattern.same_pattern import SamePattern
from ..model.network import Network
from ..progress import SILENT, Progress
from ..regions.points import Points
from ..report.document import (
    Block,
    Callout,
    Chart,
    Document,
    Heading,
    Row,
    Table,
    Text,
)
from ..report.drawing import COLOURS, MUTED
from ..report.maps import (
    Dots,
    Map,
)
from ..report.plots import line_plot
from . import require_torch
from .fabric.cities import City
from .fabric.recipe import FABRIC_TUNING, FabricRecipe
from .hashing.recipe import HashRecipe
from .pattern.recipe import PATTERN_TUNING, PatternRecipe

TRAINED, BUNDLED = "Trained model", "Bundled model"

_HELD_OUT = 1 / 3
# Fewer queries of Signature lie in one or two places, and its interval would be falsely narrow.
_SIGNATURES = 20
_VALIDATION = Protocol(regions=1000, queries=200, surveys=150, predictions=600)

Recipe = Union[FabricRecipe, PatternRecipe]

_LOSS_POINTS = 25
_MAP_POINTS = 3000


class Trainer(NamedTuple):
    """How a measure's network is fitted to a layer.

    The recipes are for a `new` network and for `tuning` a trained one. `trials` are the tests that
    tell good models apart, for a layer with several categories and for a layer with one.
    """

    new: Recipe
    tuning: Recipe
    trials: tuple[Trial, ...]
    trials_of_one: tuple[Trial, ...]
    train: Callable[..., tuple[Network, list[float]]]


def _train_fabric(points: Points, *settings: Any) -> tuple[Network, list[float]]:
    from .fabric.trainer import train_fabric

    return train_fabric([City.of(points)], *settings)


def _train_pattern(points: Points, *settings: Any) -> tuple[Network, list[float]]:
    from .pattern.trainer import train_pattern

    return train_pattern([points], *settings)


_RECOGNITION = Trial.SURVEY, Trial.REFRAMED, Trial.HIDDEN
TRAINERS: Mapping[type[SimilarityMeasure[Any]], Trainer] = {
    # With one category there is nothing to hide, and nothing stands out.
    SimilarCharacter: Trainer(
        # Without built form there is no first stage, so the triplets take its learning rate.
        FabricRecipe(learning_rate=FabricRecipe.cell_rate),
        FABRIC_TUNING,
        (Trial.HIDDEN, Trial.SIGNATURE),
        (Trial.SURVEY,),
        _train_fabric,
    ),
    SamePattern: Trainer(
        PatternRecipe(), PATTERN_TUNING, _RECOGNITION, _RECOGNITION, _train_pattern
    ),
}


@dataclass(frozen=True, eq=False)
class Tuning:
    """A trained model, its loss at each step, and its scores on the held-out part."""

    model: Network
    recipe: Recipe
    losses: list[float]
    training: Points
    evaluation: Evaluation

    def scores(self) -> dict[Trial, tuple[Score, Score]]:
        """The trained and the bundled model's score in each test that could run."""
        found = {trial: self.evaluation.scores(trial) for trial in self.evaluation.protocol.trials}
        if sum(len(each.queries) for each in self.evaluation.of(Trial.SIGNATURE)) < _SIGNATURES:
            found.pop(Trial.SIGNATURE, None)
        return {trial: (s[TRAINED], s[BUNDLED]) for trial, s in found.items() if s}

    def gain(self) -> Score:
        """The trained model's score less the bundled model's, averaged over the tests."""
        gains = [trained - bundled for trained, bundled in self.scores().values()]
        if not gains:
            return Score(0.0, np.zeros(1))
        return Score(
            float(np.mean([gain.value for gain in gains])),
            np.mean([gain.resamples for gain in gains], axis=0),
        )

    def beats_bundled(self) -> bool:
        """Whether the gain is larger than chance explains."""
        return self.gain().interval[0] > 0

    def verdict(self) -> str:
        """Which model to use, in a sentence or two."""
        if self.beats_bundled():
            return tr("The trained model beats the bundled model here. Choose it as MODEL.")
        if self.gain().interval[1] < 0:
            return tr(
                "The trained model is worse than the bundled model here. Keep the bundled one."
            )
        return tr(
            "The trained model is not clearly better than the bundled model here. Either will do."
        )


def tune(
    points: Points,
    recipe: Recipe,
    start: Network | None,
    head: HashRecipe | None = None,
    region_size: float = 0,
    progress: Progress = SILENT,
) -> Tuning:
    """Train on two thirds of a layer, from `start` or from random weights, and test on the rest.

    The kind of `recipe` decides the measure. `region_size` is the side of a typical query in
    metres, or 0 to suit the layer. With a `head` the model also gets the hash head that an atlas
    needs.
    """
    require_torch()
    from .hashing.trainer import train_head

    measure, trainer = next(row for row in TRAINERS.items() if type(row[1].new) is type(recipe))
    if start and not isinstance(start, measure.network_type):
        raise InputError(tr("The model to start from belongs to another measure than the recipe."))
    protocol = replace(_VALIDATION, region_size=region_size, seed=recipe.seed)
    training, held_out, protocol = _split(points, protocol)
    several = np.count_nonzero(held_out.sums()) > 1
    protocol = replace(protocol, trials=trainer.trials if several else trainer.trials_of_one)
    progress.info(
        tr(
            "Learning from {:,} points, with regions of about {:,.0f} m. Another {:,} are held "
            "out for validation."
        ).format(len(training), protocol.region_size, len(held_out))
    )
    recipe = replace(recipe, region_size=protocol.region_size)
    model, losses = trainer.train(training, recipe, start, progress.part(0, 0.6))
    if head:
        head = replace(head, region_size=protocol.region_size, seed=recipe.seed)
        model = train_head(model, [training], head, progress.part(0.6, 0.75))
    trained = Similarity(model=model)
    settings = {TRAINED: trained, BUNDLED: Similarity(measure=trained.measure)}
    evaluation = evaluate(held_out, settings, protocol, progress.part(0.75, 1), baselines=())
    return Tuning(model, recipe, losses, training, evaluation)


def _split(points: Points, protocol: Protocol) -> tuple[Points, Points, Protocol]:
    """Cut across the layer's longer axis, and leave a gap on the training side of the cut."""
    protocol.fitted(points)  # a layer that cannot be tested at all gets the plainer message
    low, high = np.quantile(points.xy, [0.1, 0.9], axis=0)
    along = points.xy[:, np.argmax(high - low)]
    cut = np.quantile(along, 1 - _HELD_OUT)
    held_out = points.take(np.flatnonzero(along >= cut))
    try:
        protocol = protocol.fitted(held_out)
    except InputError as error:
        raise InputError(
            tr("A third of the layer is held out for validation, and it is too small. {}").format(
                error
            )
        ) from error
    training = points.take(np.flatnonzero(along < cut - protocol.region_size / 4))
    if len(training) < len(held_out) / 2:
        raise InputError(
            tr(
                "Too few points lie apart from those held out for validation. Use a larger "
                "layer or a smaller region size."
            )
        )
    return training, held_out, protocol


def tuning_document(tuning: Tuning, layer_name: str) -> Document:
    """The verdict, the scores, the loss and a map of the two parts."""
    evaluation, recipe = tuning.evaluation, tuning.recipe
    rows = [
        [
            f"{trial.value} ({evaluation.of(trial)[0].metric})",
            f"{trained.value:.3f}",
            f"{bundled.value:.3f}",
            f"{trained - bundled:+.3f}",
        ]
        for trial, (trained, bundled) in tuning.scores().items()
    ]
    blocks: list[Block] = [
        Callout(tuning.verdict(), tone="good" if tuning.beats_bundled() else "fair"),
        Heading("Validation"),
        Text(
            tr(
                "Both models took the same tests on {:,} points that this training never saw. "
                "Higher is better. The verdict follows the mean gain's interval."
            ).format(len(evaluation.points))
        ),
        Table(
            ["Test", TRAINED, BUNDLED, "Gain (95% interval)"],
            [*rows, ["Mean", "", "", f"{tuning.gain():+.3f}"]],
            numeric=(1, 2, 3),
        ),
        Heading("Training"),
        Text(
            tr(
                "{:,} steps of {} regions of about {:,.0f} m, from {:,} points. Learning rate "
                "{:g}, seed {}, model {}."
            ).format(
                recipe.steps,
                recipe.batch_size,
                recipe.region_size,
                len(tuning.training),
                recipe.learning_rate,
                recipe.seed,
                tuning.model.fingerprint,
            )
        ),
        Row([_loss_plot(tuning.losses), _parts_map(tuning)]),
    ]
    return Document(f"Training on {layer_name}", blocks)


def _loss_plot(losses: list[float]) -> Chart:
    runs = np.array_split(losses, min(len(losses), _LOSS_POINTS))
    steps = np.cumsum([len(run) for run in runs])
    plot = line_plot(steps, {"Loss": [run.mean() for run in runs]}, x_label="Step", y_label="Loss")
    return Chart(plot, tr("The loss, averaged over runs of steps."))


def _parts_map(tuning: Tuning) -> Map:
    training, held_out = tuning.training.xy, tuning.evaluation.points.xy
    both = np.vstack([training, held_out])
    # Quantiles, so that a stray point does not shrink the map to a dot.
    west, south, east, north = np.quantile(both, [0.005, 0.995], axis=0).ravel()
    margin, stride = tuning.recipe.region_size, len(both) // _MAP_POINTS + 1
    dots = [
        Dots(training[::stride], MUTED, 3, "Training"),
        Dots(held_out[::stride], COLOURS[0], 3, "Held out"),
    ]
    bounds = west - margin, south - margin, east + margin, north + margin
    return Map(bounds, tr("A sample of the points in each part."), dots=dots)
