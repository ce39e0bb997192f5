"""Everything that is known round a network's sites, as surveys."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...errors import InputError
from ...finder import Similarity
from ...finder.categories import Relabelling
from ...finder.further import layer_parts
from ...finder.layers import PreparedLayers
from ...language import tr
from ...progress import Progress
from ...regions.points import Points
from .factors import FactorSurvey, Role
from .further import LAYER_CELL, LayerSurvey
from .identity import NOBODY, SAME_SPOT
from .location import LocationSurvey
from .nearby import Scatter
from .network import Sites, covered
from .surroundings import JointSurvey, Neighbours, PointSurvey, RivalSurvey
from .themes import Themes, quoted


class Setting:
    """The layer as the user's weights and groups leave it. `rows` are the usable sites.

    `notes` tell the user what was made of the data.
    """

    def __init__(
        self,
        points: Points,
        sites: Sites,
        radius: float,
        similarity: Similarity,
        progress: Progress,
    ) -> None:
        self.sites, self.radius = sites, radius
        layers, weights = PreparedLayers(points, similarity), similarity.category_weights
        vocabulary = layers.vocabulary
        points = vocabulary.edits(weights)[0].apply(points)
        if not len(points):
            raise InputError(tr("CATEGORY_WEIGHTS removes every point. Raise a weight above 0."))
        if vocabulary.names:
            points = Relabelling(points.attributes, vocabulary.names).apply(points)
        scatter = Scatter(points.xy, 4 * radius)
        self.rows = sites.usable(scatter, radius, progress)
        worded = layers.labels.worded and similarity.match_labels
        themes = partial(Themes.of, worded=worded, weights=vocabulary.weights(weights))
        self.neighbours = neighbours = Neighbours(points, sites.xy, themes, radius)
        self.notes = []
        if neighbours.is_own.any():
            self.notes.append(
                tr(
                    "{:,} points of the layer are the sites themselves. They do not count as "
                    "surroundings."
                ).format(neighbours.is_own.sum())
            )
        self._competitors, self._rivalry = neighbours.rivals, tr("competitors")
        if sites.competitors is not None:
            # A layer of all shops of one kind often holds the user's own too.
            own = Scatter(sites.xy, 4 * SAME_SPOT).pairs(sites.competitors, SAME_SPOT)[0]
            self._competitors = np.delete(sites.competitors, own, axis=0)
            if not covered(self._competitors, scatter, radius).any():
                progress.warn(
                    tr(
                        "No competitor lies among the points of the layer, so nothing is learned "
                        "about competition. Check the CRS of COMPETITORS, and its X and Y fields."
                    )
                )
        elif neighbours.identity.category != NOBODY:
            label = points.attributes.labels[neighbours.identity.category]
            self._rivalry = quoted(label)
            self.notes.append(
                tr(
                    "The sites appear in the layer as {}. Its {:,} other points of that "
                    "category may count as competitors."
                ).format(self._rivalry, len(self._competitors))
            )
        weighted = [layer for layer in similarity.layers if layer.weight]
        parts = layer_parts(layers, LAYER_CELL * radius, progress)
        self._further = [(layer, part.grid) for layer, part in zip(weighted, parts)]
        self._check_further(progress)
        for note in self.notes:
            progress.info(note)

    def surroundings(self, scale: float) -> JointSurvey:
        """All factors, when the radius is multiplied by `scale`."""
        radius, sites = scale * self.radius, self.sites
        surveys: list[FactorSurvey] = [PointSurvey(self.neighbours, radius)]
        if len(self._competitors):
            surveys.append(RivalSurvey(self._competitors, self._rivalry, Role.COMPETITORS, radius))
        surveys += [LayerSurvey(layer, grid, radius) for layer, grid in self._further]
        # Without performance, these would only give away where the sites are.
        if sites.performance is not None:
            surveys.append(RivalSurvey(sites.xy, tr("own sites"), Role.OWN_SITES, radius))
            surveys.append(LocationSurvey(sites.xy[self.rows], radius))
        return JointSurvey(surveys)

    def _check_further(self, progress: Progress) -> None:
        xy = self.sites.xy[self.rows]
        for layer, grid in self._further:
            unknown = np.isnan(LayerSurvey(layer, grid, self.radius).values(xy)).all(axis=1).sum()
            if unknown:
                progress.warn(
                    tr(
                        "“{}” has no data round {:,} of the {:,} sites. A place without data "
                        "counts as usual."
                    ).format(layer.name, unknown, len(xy))
                )
            if grid.scale.mark:
                progress.warn(
                    tr(
                        "“{}” holds {:.0f}, which counts as a value. If it stands for no data, "
                        "make it NULL, or the raster's no-data value."
                    ).format(layer.name, grid.scale.mark)
                )
