"""What category embeddings learned, for the log and as a report."""

from __future__ import annotations

import numpy as np

from ...attributes.embeddings import MIN_COUNT, Embeddings
from ...attributes.space2vec.neighbours import nearest
from ...attributes.space2vec.predictor import Predictor, known_types
from ...evaluation.suggestions import Hits
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.points import Points
from ...report.document import (
    Block,
    Chart,
    Document,
    Heading,
    Row,
    Table,
    Text,
)
from ...report.maps import (
    Map,
)
from ...report.plots import bar_plot

_LOGGED, _MAPPED = 10, 6
_LONGEST = 40
_CELLS_ACROSS = 120
# The maps leave land blank that is further than this many cells from any point.
_NEAR = 2


def summary(points: Points, embeddings: Embeddings, hits: Hits) -> list[str]:
    """The commonest categories' nearest ones, and how good the suggestions are."""
    rows = _relations(points, embeddings)[:_LOGGED]
    return [*(f"{label}: {others}" for label, _, _, others in rows), _verdict(hits)]


def embeddings_document(
    name: str,
    points: Points,
    embeddings: Embeddings,
    hits: Hits,
    progress: Progress = SILENT,
) -> Document:
    """The report on the embeddings learned from the layer `name`."""
    methods = ["Space2Vec", "Vote of the neighbours", "The five commonest"]
    maps = _maps(points, embeddings.predictor, progress) if embeddings.predictor else []
    blocks: list[Block] = [
        Text(
            tr("{:,} categories, learned from {:,} points.").format(
                len(embeddings.keys), len(points)
            )
        ),
        Heading("Suggestions"),
        Text(_verdict(hits)),
        Chart(
            bar_plot(
                methods,
                {"HIT@5": [hits.model, hits.vote, hits.commonest]},
                highlight=methods[:1],
                x_label="Right among five suggestions",
                number_format=".0%",
                width=520,
            )
        ),
        Heading("Where the commonest categories are expected"),
        Text(tr("The darker the land, the likelier that a point there is of this category.")),
        Row(maps),
        Heading("Nearest categories"),
        Text(
            tr(
                "Categories are near when they are found in the same kind of spot. In a search, a "
                "point counts partly as its own category and partly as these. A category with "
                "fewer than {} points stays itself."
            ).format(MIN_COUNT)
        ),
        Table(
            ["Category", "Points", "Counts as itself", "Counts as"],
            _relations(points, embeddings),
            numeric=(1, 2),
        ),
    ]
    return Document(f"Category embeddings of {name}", blocks)


def _verdict(hits: Hits) -> str:
    return tr(
        "For {:,} points held out, one of five suggestions was right for {:.0%}. A "
        "distance-weighted vote of the neighbours gives {:.0%}, and naming the five "
        "commonest categories {:.0%}."
    ).format(hits.points, hits.model, hits.vote, hits.commonest)


def _relations(points: Points, embeddings: Embeddings) -> list[tuple[str, str, str, str]]:
    """Each category, commonest first, with its count, its own share and the others' shares."""
    _, types = known_types(points.attributes, embeddings.keys)
    counts = np.bincount(types.categories, minlength=len(embeddings.keys))
    labels = [
        text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…" for text in embeddings.labels
    ]
    rows = []
    for category in np.argsort(-counts, kind="stable"):
        (_, own), *others = zip(embeddings.related[category], embeddings.shares[category])
        names = [f"{labels[other]} {share:.0%}" for other, share in others if share]
        count = f"{counts[category]:,}"
        rows.append((labels[category], count, f"{own:.0%}", ", ".join(names) or "no other"))
    return rows


def _maps(points: Points, predictor: Predictor, progress: Progress) -> list[Map]:
    west, south, east, north = predictor.bounds
    cell = max(east - west, north - south) / _CELLS_ACROSS
    x, y = np.arange(west, east, cell), np.arange(south, north, cell)
    sites = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2) + cell / 2
    closest = points.xy[nearest(points.xy, sites, 1, progress.part(0, 0.3))[:, 0]]
    near = np.hypot(*(closest - sites).T) <= _NEAR * cell

    attributes = points.attributes
    counts = points.sums() * np.isin(attributes.keys, predictor.keys)
    commonest = np.argsort(-counts, kind="stable")[: min(_MAPPED, np.count_nonzero(counts))]
    blocks = predictor.chances(
        points.xy, attributes, sites[near], predictor.longitude, progress.part(0.3, 1)
    )
    chances = np.concatenate([block[:, commonest] for block in blocks])
    maps = []
    for category, expected in zip(commonest, chances.T):
        darkest = max(np.quantile(expected, 0.99), 1e-9)
        shades = np.full(len(sites), np.nan)
        shades[near] = np.minimum(expected / darkest, 1)
        bounds = (west, south, west + cell * len(x), south + cell * len(y))
        caption = f"{attributes.labels[category]}: darkest at {darkest:.0%}"
        maps.append(Map(bounds, caption, shades.reshape(len(x), len(y))))
    return maps
