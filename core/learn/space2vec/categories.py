"""Category embeddings from a user's layer. torch is loaded only once the layer is found fit.

Two networks are trained. The predictor may use whatever tells one site from another. The
relations come from a small context decoder that is denied the district, because the search must
not take two categories for alike just for lying in the same part of town.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import NDArray
from ...attributes.embeddings import MIN_COUNT, Embeddings, relate
from ...attributes.labels import UNLABELLED
from ...attributes.space2vec.neighbours import kd_leaves, nearest_others
from ...attributes.space2vec.network import Architecture, PositionEncoding
from ...attributes.space2vec.predictor import MAX_NEIGHBOURS, Predictor, known_types, middle
from ...attributes.vectors import Attributes
from ...errors import InputError
from ...evaluation.suggestions import Hits, held_out_hits, log_likelihood
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.points import Points
from .. import require_torch
from .options import LOSSES, Space2VecTraining

MIN_POINTS = 100
MAX_CATEGORIES = 10_000
MAX_DIMENSIONS = 512
DECODERS = ("both", "context", "location")
ENCODERS = ("theory", "grid")
_MAX_POINTS, _PATCH = 200_000, 2_000
_HELD_OUT, _MAX_HELD_OUT = 0.1, 2_000
_LEAST_STEPS, _MAX_STEPS = 400, 3_000
# Where the paper's wavelengths fit; taken when nearly all points share their spot.
_CITY_SPACING = 200.0
_RELATIONS = Space2VecTraining(
    group=32, learning_rate=0.005, nearby=True, evenness=3, blindness=0.5
)
# Weight decay times steps. It wears away directions that the data do not support, in which
# synonyms drift apart. Like any prior, it must not grow with the layer.
_TOTAL_DECAY = 900


@dataclass(frozen=True)
class CategoryOptions:
    """The predictor's settings. With 0 `steps`, their number follows the layer's size."""

    decoders: str = "both"
    encoder: str = "theory"
    loss: str = "softmax"
    dimensions: int = 64
    neighbours: int = 24
    steps: int = 0
    seed: int = 0


def learn_categories(
    points: Points,
    options: CategoryOptions | None = None,
    longitude: int | None = None,
    progress: Progress = SILENT,
) -> tuple[Embeddings, Hits]:
    """Embeddings, and how well they name points held out. `longitude` names the points' frame."""
    options = options or CategoryOptions()
    _check(options)
    rng = np.random.default_rng(options.seed)
    keys = _learnable(points.attributes, progress)
    layer = _sample(points.take(known_types(points.attributes, keys)[0]), rng, progress)
    require_torch()

    order = rng.permutation(len(layer))
    held = min(round(_HELD_OUT * len(layer)), _MAX_HELD_OUT)
    seen, hidden = layer.take(order[held:]), layer.take(order[:held])
    progress.info(tr("Learning which categories are related."))
    vectors, counts = _relations(layer, keys, options, progress.part(0, 0.35))
    progress.info(tr("Learning what to expect at a site."))
    predictor = _predictor(seen, keys, options, longitude, progress.part(0.35, 0.92))
    if options.decoders == "both":
        mixes = [replace(predictor, location_share=share) for share in (0, 0.15, 0.3, 0.5, 0.75)]
        predictor = max(mixes, key=lambda mix: log_likelihood(mix, seen, hidden))
    progress.step(0.98)
    spellings = dict(zip(points.attributes.keys, points.attributes.labels))
    labels = tuple(spellings[key] for key in keys)
    embeddings = Embeddings(keys, labels, *relate(vectors, counts), vectors, predictor)
    return embeddings, held_out_hits(predictor, seen, hidden)


def _relations(
    layer: Points, keys: tuple[str, ...], options: CategoryOptions, progress: Progress
) -> tuple[NDArray[np.float32], NDArray[np.floating]]:
    """Each category's unit vector, and the number of points that it was learned from."""
    from .trainer import train_space2vec

    _, types = known_types(layer.attributes, keys)
    neighbours = nearest_others(layer.xy, np.arange(len(layer)), 10, progress.part(0, 0.05))
    context = _displacements(options.encoder, _spacing(layer.xy, neighbours))
    architecture = Architecture(None, context, dimensions=16, context_hidden=64)
    steps = options.steps or _steps(len(layer), epochs=18, least=_LEAST_STEPS)
    decay = _TOTAL_DECAY / max(steps, _LEAST_STEPS)
    training = replace(
        _RELATIONS, steps=steps, weight_decay=decay, loss=options.loss, seed=options.seed
    )
    network = train_space2vec(
        layer.xy, types, neighbours, architecture, training, progress.part(0.05, 1)
    )
    vectors = network.weights["types"]
    counts = np.bincount(types.categories, minlength=len(keys)).astype(np.float64)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), counts


def _predictor(
    layer: Points,
    keys: tuple[str, ...],
    options: CategoryOptions,
    longitude: int | None,
    progress: Progress,
) -> Predictor:
    from .trainer import train_space2vec

    _, types = known_types(layer.attributes, keys)
    count = min(options.neighbours, len(layer) - 1)
    neighbours = nearest_others(layer.xy, np.arange(len(layer)), count, progress.part(0, 0.05))
    spacing = _spacing(layer.xy, neighbours)
    # Quantiles, so that a stray point does not stretch the wavelengths.
    low, high = np.quantile(layer.xy, [0.002, 0.998], axis=0)
    margin = 0.05 * (high - low) + spacing
    bounds = (*(low - margin).tolist(), *(high + margin).tolist())
    across = float(np.hypot(*(high - low + margin)))
    location = PositionEncoding(options.encoder, spacing / 4, across, 64)
    architecture = Architecture(
        None if options.decoders == "context" else location,
        None if options.decoders == "location" else _displacements(options.encoder, spacing),
        dimensions=options.dimensions,
        neighbours=count,
    )
    steps = options.steps or _steps(len(layer), epochs=12, least=60)
    training = Space2VecTraining(steps=steps, loss=options.loss, seed=options.seed)
    xy = layer.xy - middle(bounds)
    network = train_space2vec(xy, types, neighbours, architecture, training, progress.part(0.05, 1))
    return Predictor(keys, network, bounds, longitude, float(options.decoders == "location"))


def _check(options: CategoryOptions) -> None:
    for name, value, low, high in (
        ("DIMENSIONS", options.dimensions, 2, MAX_DIMENSIONS),
        ("NEIGHBOURS", options.neighbours, 1, MAX_NEIGHBOURS),
        ("STEPS", options.steps, 0, 1_000_000),
    ):
        if not low <= value <= high:
            raise InputError(
                tr("{} must be from {} to {:,}, not {}.").format(name, low, high, value)
            )
    if options.decoders not in DECODERS or options.loss not in LOSSES:
        raise InputError(
            tr("The decoders must be one of {}, and the loss one of {}.").format(
                ", ".join(DECODERS), ", ".join(LOSSES)
            )
        )


def _learnable(attributes: Attributes, progress: Progress) -> tuple[str, ...]:
    """The keys of the categories to learn, or an error if the layer cannot teach them."""
    counts = np.bincount(attributes.categories, minlength=len(attributes.keys))
    counts *= [key != UNLABELLED for key in attributes.keys]
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    keys = tuple(attributes.keys[index] for index in sorted(commonest[:MAX_CATEGORIES]))
    labelled = len(known_types(attributes, keys)[0])
    if labelled < MIN_POINTS:
        raise InputError(
            tr(
                "There are too few points with a category to learn from: {}, and it takes {}; "
                "thousands are better. Choose a larger layer, or another field."
            ).format(labelled, MIN_POINTS)
        )
    if len(keys) < 2:
        raise InputError(
            tr(
                "The points have only one category, so there is nothing to relate it to. "
                "Choose a field that says what kind each point is."
            )
        )
    if np.count_nonzero(counts >= MIN_COUNT) < 2:
        raise InputError(
            tr(
                "Fewer than two categories have {} points or more. Choose a field of kinds, "
                "not of names or ids, and set the separator if a cell holds several labels."
            ).format(MIN_COUNT)
        )
    if len(commonest) > len(keys):
        progress.warn(
            tr("Only the {:,} commonest of {:,} categories are learned.").format(
                len(keys), len(commonest)
            )
        )
    return keys


def _sample(layer: Points, rng: np.random.Generator, progress: Progress) -> Points:
    """A large layer's points in random patches, which keep their true neighbours."""
    if len(layer) <= _MAX_POINTS:
        return layer
    progress.info(
        tr("Learning from {:,} of the points, in patches all over the layer.").format(_MAX_POINTS)
    )
    patches = kd_leaves(layer.xy, _PATCH)
    rows = np.concatenate([patches[index] for index in rng.permutation(len(patches))])
    return layer.take(rows[:_MAX_POINTS])


def _spacing(xy: NDArray[np.float64], neighbours: NDArray[np.int64]) -> float:
    """The usual distance to the tenth neighbour, which scales the wavelengths to the layer."""
    distances = np.hypot(*(xy[neighbours[:, :10][:, -1]] - xy).T)
    return float(np.median(distances[distances > 0])) if distances.any() else _CITY_SPACING


def _displacements(encoder: str, spacing: float) -> PositionEncoding:
    return PositionEncoding(encoder, spacing / 20, spacing * 50, 8)


def _steps(points: int, epochs: int, least: int) -> int:
    return int(np.clip(epochs * points / Space2VecTraining.batch, least, _MAX_STEPS))
