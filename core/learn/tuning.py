"""Training on a user's layer, judged against the bundled model on a part that it never saw."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..evaluation.protocol import Protocol, Trial
from ..evaluation.scores import Score
from ..evaluation.suite import Evaluation, evaluate
from ..finder import Similarity
from ..language import tr
from ..model.fabric import Fabric
from ..model.network import Model, Network
from ..progress import SILENT, Progress
from ..regions.points import Points
from . import require_torch
from .fabric.cities import City
from .fabric.recipe import FabricRecipe
from .hashing.recipe import HashRecipe
from .pattern.recipe import Recipe

TRAINED, BUNDLED = "Trained model", "Bundled model"

_HELD_OUT = 1 / 3
# The tests that tell good models apart; every usable one is near 1 on the others.
_PATTERN_TRIALS = (Trial.SURVEY, Trial.REFRAMED, Trial.HIDDEN)
_CHARACTER_TRIALS = (Trial.HIDDEN, Trial.SIGNATURE)
# Fewer queries of Signature lie in one or two places, and its interval would be falsely narrow.
_SIGNATURES = 20
_VALIDATION = Protocol(_PATTERN_TRIALS, regions=1000, queries=200, surveys=150, predictions=600)


@dataclass(frozen=True, eq=False)
class Tuning:
    """A trained model, its loss at each step, and its scores on the held-out part."""

    model: Network
    recipe: Recipe | FabricRecipe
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
    recipe: Recipe | FabricRecipe,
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

    protocol = replace(_VALIDATION, region_size=region_size, seed=recipe.seed)
    training, held_out, protocol = _split(points, protocol)
    if isinstance(recipe, FabricRecipe):
        # With one category there is nothing to hide, and nothing stands out.
        several = np.count_nonzero(held_out.sums()) > 1
        protocol = replace(protocol, trials=_CHARACTER_TRIALS if several else (Trial.SURVEY,))
    progress.info(
        tr(
            "Learning from {:,} points, with regions of about {:,.0f} m. Another {:,} are held "
            "out for validation."
        ).format(len(training), protocol.region_size, len(held_out))
    )
    recipe = replace(recipe, region_size=protocol.region_size)
    model, losses = _train(training, recipe, start, progress.part(0, 0.6))
    if head:
        head = replace(head, region_size=protocol.region_size, seed=recipe.seed)
        model = train_head(model, [training], head, progress.part(0.6, 0.75))
    trained = Similarity(model=model)
    settings = {TRAINED: trained, BUNDLED: Similarity(measure=trained.measure)}
    evaluation = evaluate(held_out, settings, protocol, progress.part(0.75, 1), baselines=())
    return Tuning(model, recipe, losses, training, evaluation)


def _train(
    points: Points, recipe: Recipe | FabricRecipe, start: Network | None, progress: Progress
) -> tuple[Network, list[float]]:
    from .fabric.trainer import train_fabric
    from .pattern.trainer import train_model

    if isinstance(recipe, FabricRecipe) and not isinstance(start, Model):
        return train_fabric([City.of(points)], recipe, start, progress)
    if isinstance(recipe, Recipe) and not isinstance(start, Fabric):
        return train_model([points], recipe, start, progress)
    raise InputError(tr("The model to start from belongs to another measure than the recipe."))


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
