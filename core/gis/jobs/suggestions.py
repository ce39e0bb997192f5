"""The categories that one would expect at sites, as a point layer."""

from __future__ import annotations

import numpy as np
from qgis.core import (
    QgsCoordinateTransform,
    QgsGeometry,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsPointXY,
    QgsRuleBasedRenderer,
    QgsTextBufferSettings,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
    QgsWkbTypes,
)

from ...arrays import NDArray
from ...attributes.embeddings import Embeddings
from ...attributes.fields import AttributeFields
from ...attributes.space2vec.neighbours import nearest
from ...attributes.space2vec.predictor import Predictor, label_shares, likeliest
from ...errors import InputError, LimitError
from ...language import tr
from ...progress import SILENT, Progress
from ...regions.metric import MetricFrame
from ...regions.points import Points
from ...regions.zones import Frame, reaches
from ..outputs.features import Output, joined_fields, make_feature, make_field
from ..projection import transformed, wgs84
from ..sources.reading import read_layer
from ..sources.snapshot import Snapshot
from ..sources.table import read_table

MAX_ROWS = 5_000_000
_FIELDS = {"site": int, "rank": int, "category": str, "score": float}
# Sites further than this many degrees from the layer's meridian get a frame of their own.
_SAME_FRAME = 5


def suggest_categories(
    layer: Snapshot,
    fields: AttributeFields,
    embeddings: Embeddings,
    sites: Snapshot,
    count: int,
    progress: Progress = SILENT,
) -> Output:
    """The `count` likeliest of the layer's categories at each site, in the layer's CRS."""
    predictor = embeddings.predictor
    if predictor is None:
        raise InputError(tr("These embeddings hold no decoder. Run Learn Category Embeddings."))
    table = read_table(sites, (), progress.part(0, 0.05))
    if len(table.ids) * count > MAX_ROWS:
        raise LimitError(
            tr(
                "{:,} sites with {} suggestions each pass the limit of {:,} rows. Lower COUNT, "
                "or choose fewer SITES."
            ).format(len(table.ids), count, MAX_ROWS)
        )
    reading = read_layer(layer, fields, progress.part(0.05, 0.2))
    frame = reading.frame_for()
    if isinstance(frame, MetricFrame) and np.median(frame.offset(table.lonlat)) > _SAME_FRAME:
        frame = MetricFrame.around(*table.lonlat.T)
    reached = reaches(frame, table.lonlat)
    points, ids, lonlat = reading.view(frame), table.ids[reached], table.lonlat[reached]
    if not (len(points) and reached.any()):
        raise InputError(
            tr("The sites lie far from every point of “{}”. Check their CRS.").format(layer.name)
        )
    skipped = {**table.skipped, tr("a place far from every point"): int((~reached).sum())}
    for reason in filter(skipped.__getitem__, skipped):
        progress.warn(
            tr("“{}”: {:,} sites with {} are skipped.").format(sites.name, skipped[reason], reason)
        )
    for warning in table.warnings:
        progress.warn(warning)
    xy = frame.project(lonlat)
    blocks = predictor.chances(
        points.xy, points.attributes, xy, frame.longitude, progress.part(0.2, 1)
    )

    own = joined_fields(make_field(name, kind) for name, kind in _FIELDS.items())
    spots = transformed(lonlat, QgsCoordinateTransform(wgs84(), layer.crs, layer.context))
    places = zip(ids, spots.tolist())
    features = []
    for block in blocks:
        for chances, best, (site, spot) in zip(block, likeliest(block, count), places):
            geometry = QgsGeometry.fromPointXY(QgsPointXY(*spot))
            for rank, category in enumerate(best[chances[best] > 0], 1):
                values = site, rank, points.attributes.labels[category], chances[category]
                features.append(make_feature(own, values, geometry))
    _warn_of_guesswork(predictor, points, xy, frame, progress)
    return Output(own, QgsWkbTypes.Type.Point, layer.crs, features)


def style_suggestions(layer: QgsVectorLayer) -> None:
    """One marker for each site, labelled with its likeliest category."""
    symbol = QgsMarkerSymbol.createSimple(
        {"name": "diamond", "size": "3.5", "color": "#0072b2", "outline_color": "white"}
    )
    root = QgsRuleBasedRenderer.Rule(None)
    root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, '"rank" = 1'))
    layer.setRenderer(QgsRuleBasedRenderer(root))
    halo, text, labels = QgsTextBufferSettings(), QgsTextFormat(), QgsPalLayerSettings()
    halo.setEnabled(True)
    text.setBuffer(halo)
    labels.setFormat(text)
    labels.fieldName = "category"
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)
    layer.triggerRepaint()


def _warn_of_guesswork(
    predictor: Predictor,
    points: Points,
    sites: NDArray[np.float64],
    frame: Frame,
    progress: Progress,
) -> None:
    """Say where the network has little or nothing to go by."""
    learned = np.isin(points.attributes.keys, predictor.keys)
    unknown = label_shares(points.attributes)[~learned].sum()
    if unknown > 0.01:
        progress.warn(
            tr(
                "The embeddings lack the categories of {:.0%} of the points. Those are "
                "suggested only by how common they are."
            ).format(unknown)
        )
    context = predictor.network.architecture.context
    lost = ~predictor.at_home(sites, frame.longitude)
    if context:
        closest = points.xy[nearest(points.xy, sites, 1)[:, 0]]
        lost = np.hypot(*(closest - sites).T) > context.longest
    if lost.any():
        known = tr("every point") if context else tr("the area that was learned from")
        progress.warn(
            tr(
                "{:,} sites lie far from {}, so their suggestions say little. Check the sites' "
                "CRS, or choose points that surround them."
            ).format(lost.sum(), known)
        )
