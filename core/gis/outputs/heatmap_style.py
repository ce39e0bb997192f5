"""How a heat map looks."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsColorRampShader,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRasterTransparency,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor

from ...language import tr
from ...measures.measure import CLOSE, FAIR
from .geotiff import stored_scale
from .styles import RANK_COLOURS

_EMPTY_LAND = 0.5


def score_classes() -> list[tuple[float, str, QColor]]:
    """The highest score of each class, its label and its colour."""
    halfway = 20
    classes = (
        (0, tr("Below a typical place"), "#8c8c8c", 70),
        (halfway, tr("{} to {}").format(0, halfway), RANK_COLOURS[4], 130),
        (FAIR, tr("{} to {}").format(halfway, FAIR), RANK_COLOURS[3], 160),
        (CLOSE, tr("{} to {}: alike").format(FAIR, CLOSE), RANK_COLOURS[1], 180),
        (100, tr("{} to {}: most alike").format(CLOSE, 100), RANK_COLOURS[0], 210),
    )
    return [
        (score, label, QColor(*QColor(name).getRgb()[:3], opacity))
        for score, label, name, opacity in classes
    ]


def style_heatmap(layer: QgsRasterLayer) -> None:
    """Classes of the score, whether the band holds scores or similarities. Empty land is clear."""
    scale, items = stored_scale(layer.source()), []
    for score, label, colour in score_classes():
        end = score if scale is None else 1.0 if score == 100 else scale.similarity(score)
        items.append(QgsColorRampShader.ColorRampItem(end, colour, label))
    least, most = (-100, 100) if scale is None else (0, 1)
    ramp = QgsColorRampShader(least, most, None, QgsColorRampShader.Type.Discrete)
    ramp.setColorRampItemList(items)
    shader = QgsRasterShader()
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setClassificationMin(least)
    renderer.setClassificationMax(most)
    if scale is not None:
        empty = QgsRasterTransparency.TransparentSingleValuePixel()
        empty.min, empty.max = _EMPTY_LAND - 1e-5, _EMPTY_LAND + 1e-5
        if Qgis.QGIS_VERSION_INT >= 33800:
            empty.opacity = 0
        else:
            empty.percentTransparent = 100
        transparency = QgsRasterTransparency()
        transparency.setTransparentSingleValuePixelList([empty])
        renderer.setRasterTransparency(transparency)
    layer.setRenderer(renderer)
    layer.triggerRepaint()
