"""The report of a training run."""

from __future__ import annotations

import numpy as np

from ..language import tr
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
from .tuning import BUNDLED, TRAINED, Tuning

_LOSS_POINTS = 25
_MAP_POINTS = 3000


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
