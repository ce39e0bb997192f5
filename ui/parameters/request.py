"""From the values of parameters to a request. The dock and the toolbox both come through here.

It opens files and may learn topics, so it belongs on a worker. A name left out has its default.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.attributes.embeddings import load_embeddings
from ...core.attributes.fields import AttributeFields, FieldEncoder
from ...core.attributes.harmonium.topic_model import TopicFields
from ...core.attributes.labels import label_text
from ...core.attributes.numbers import read_numbers
from ...core.errors import InputError
from ...core.explain.names import name_text
from ...core.finder import Method, Search, Similarity
from ...core.finder.wishes import read_wishes
from ...core.gis.further.chosen import ChosenLayers, read_rules
from ...core.gis.jobs.areas import AreasRequest
from ...core.gis.jobs.names import Naming
from ...core.gis.jobs.request import Queries, SearchArea, SearchRequest
from ...core.gis.jobs.sites import SitesRequest
from ...core.gis.sources.snapshot import Snapshot
from ...core.gis.sources.table import read_crosswalk
from ...core.gis.sources.topics import LabelsAndTopics, layer_topics
from ...core.language import tr
from ...core.model.network import load_model
from ...core.progress import SILENT, Progress
from .atlas import SEARCH_ATLAS
from .kinds import Arguments, Parameter, check_rules
from .search import FIND, SEARCH
from .similarity import SIMILARITY
from .sites import SITE_SELECTION

_DEFAULTS = {each.name: each.default for each in (*SEARCH_ATLAS, *FIND)}


def read_request(arguments: Arguments, progress: Progress = SILENT) -> SearchRequest:
    """What `find`, `rank`, `heatmap` or `searchatlas` is asked. `ATLAS` is an `AtlasFile`."""
    given = {**_DEFAULTS, **arguments}
    check_rules(FIND, given)
    source = given["ATLAS"] or _layer(given, "INPUT")
    wishes = read_wishes(given["WISHES"])
    queries = Queries(
        given["QUERY"] if wishes else _layer(given, "QUERY"),
        given["RADIUS"],
        given["QUERY_ID_FIELD"],
        given["REFERENCE"],
        given["LIKE"],
        given["UNLIKE"],
        given["LIKE_ANY"],
        name_text(arguments.get("QUERY_NAME")),
        read_reference_fields(given),
        given["REGION_SIZE"],
    )
    area = _area(given, arguments.get("EXCLUDE_QUERY"))
    similarity, search = read_similarity(given), Search(**_options(SEARCH, given))
    similarity, further = replace(similarity, wishes=wishes), read_further(given, bool(wishes))
    naming = _naming(given)
    fields = read_fields(given, progress)  # last, since it may take long
    similarity = _by_name(similarity, fields, given)
    shortlist, per_area = given["SHORTLIST"], given["PER_AREA"]
    return SearchRequest(
        source, fields, queries, similarity, area, search, shortlist, further, naming, per_area
    )


def read_sites_request(arguments: Arguments, progress: Progress = SILENT) -> SitesRequest:
    """What `sites` is asked."""
    given = {**{each.name: each.default for each in SITE_SELECTION}, **arguments}
    check_rules(SITE_SELECTION, given)
    layer, sites = _layer(given, "INPUT"), _layer(given, "SITES")
    similarity, fields = read_similarity(given), read_fields(given, progress)
    return SitesRequest(
        layer,
        fields,
        sites,
        given["PERFORMANCE_FIELD"],
        given["SITE_NAME_FIELD"],
        given["CANDIDATES"],
        given["COMPETITORS"],
        given["RADIUS"],
        given["COUNT"],
        given["SPACING"],
        _by_name(similarity, fields, given),
        _area(given),
        given["SEED"],
        read_further(given),
        _naming(given),
        given["UNTESTED"],
    )


def read_areas_request(arguments: Arguments, progress: Progress = SILENT) -> AreasRequest:
    """What `typology`, `change` and `embed` are all asked."""
    given = {**_DEFAULTS, "AREAS": None, **arguments}
    layer, further, naming = _layer(given, "INPUT"), read_further(given), _naming(given)
    similarity, fields = read_similarity(given), read_fields(given, progress)
    similarity, earlier = _by_name(similarity, fields, given), given["REFERENCE"]
    areas, filters = (given["AREAS"], given["RADIUS"]), (given["FILTER"], given["REFERENCE_FILTER"])
    size = given.get("REGION_SIZE") or 0
    return AreasRequest(layer, fields, *areas, similarity, further, naming, earlier, filters, size)


def read_attributes(arguments: Arguments) -> AttributeFields:
    """The fields that are read as they are."""
    given = {**_DEFAULTS, **arguments}
    return AttributeFields(
        given["CATEGORY_FIELDS"],
        given["SEPARATOR"],
        given["TOPIC_FIELDS"],
        given["WEIGHT_FIELD"],
        tuple(filter(None, map(str.strip, given["MEMBERS"].split(",")))),
        given["RAW_LABELS"],
    )


def read_reference_fields(arguments: Arguments) -> AttributeFields | None:
    """The fields of `REFERENCE`, if it has its own. It shares a weight field that it has too."""
    given = {**_DEFAULTS, **arguments}
    if not (given["REFERENCE"] and given["REFERENCE_FIELDS"]):
        return None
    weight = given["WEIGHT_FIELD"] * (given["WEIGHT_FIELD"] in given["REFERENCE"].fields.names())
    names, separator = given["REFERENCE_FIELDS"], given["REFERENCE_SEPARATOR"]
    return AttributeFields(names, separator, weight=weight, raw=given["RAW_LABELS"])


def read_fields(arguments: Arguments, progress: Progress = SILENT) -> FieldEncoder:
    """The fields that describe a point, with the topics that are learned from `INPUT`'s text."""
    given, named = {**_DEFAULTS, **arguments}, read_attributes(arguments)
    check_rules(FIND, given)
    if not given["TEXT_FIELDS"]:
        return named
    texts = TopicFields(texts=given["TEXT_FIELDS"])
    return LabelsAndTopics(named, layer_topics(_layer(given, "INPUT"), texts, progress))


def read_similarity(arguments: Arguments) -> Similarity:
    return Similarity(**_options(SIMILARITY, arguments))


def _area(given: Arguments, exclude_query: bool | None = None) -> SearchArea:
    bounds, distance = given["INSIDE"] or given["EXTENT"], given["EXCLUDE_DISTANCE"]
    return SearchArea(bounds, given["WITHIN"], given["EXCLUDE"], distance, exclude_query)


def _naming(given: Arguments) -> Naming | None:
    return Naming(given["NAMES"], given["NAME_FIELD"]) if given["NAMES"] else None


def _by_name(similarity: Similarity, fields: FieldEncoder, given: Arguments) -> Similarity:
    """With the weights of codes under the names that the layer shows for them."""
    fields = fields.labels if isinstance(fields, LabelsAndTopics) else fields
    if not (given["INPUT"] and isinstance(fields, AttributeFields)):
        return similarity
    weights = fields.by_name(similarity.category_weights, given["INPUT"].legend)
    return replace(similarity, category_weights=weights)


def read_further(arguments: Arguments, wished: bool = False) -> ChosenLayers:
    """The further layers. A job adds them to its similarity once it has a frame.

    One of weight 0 is kept if it may be `wished` for.
    """
    given = {**_DEFAULTS, **arguments}
    layers, counterparts = given["LAYERS"], given["REFERENCE_LAYERS"]
    if counterparts and not given["REFERENCE"]:
        raise InputError(
            tr(
                "REFERENCE_LAYERS lie under the points of REFERENCE. Choose a layer for "
                "REFERENCE, which may be the searched one."
            )
        )
    chosen = ChosenLayers(layers, read_rules(given["LAYER_RULES"], layers, wished), counterparts)
    if not given["NUMBER_FIELDS"]:
        return chosen
    return chosen.with_numbers(given["NUMBER_FIELDS"], _layer(given, "INPUT"), given["REFERENCE"])


def _options(group: Iterable[Parameter], arguments: Arguments) -> dict[str, Any]:
    """A group's values as the keywords of the engine's class for it."""
    values = {each.name: arguments.get(each.name, each.default) for each in group}
    return {
        name.lower(): _READERS[name](value) if name in _READERS else value
        for name, value in values.items()
    }


def _layer(given: Arguments, name: str) -> Any:
    if given[name] is None:
        raise InputError(tr("Choose a layer for {}.").format(name))
    return given[name]


def _category_weights(cells: Sequence[Any]) -> dict[str, float]:
    """Rows of category and weight, flat as the dialog gives them or nested as a script may."""
    flat = [cell for row in cells for cell in (row if isinstance(row, tuple) else [row])]
    if not any(map(label_text, flat)):
        return {}
    if len(flat) % 2:
        raise InputError(
            tr("CATEGORY_WEIGHTS needs a weight after each category, as in cafe,2,bank,0.")
        )
    rows = [row for row in zip(flat[::2], flat[1::2]) if any(map(label_text, row))]
    weights = read_numbers([weight for _, weight in rows], "Weight", as_stored=True)
    for (label, _), weight in zip(rows, weights):
        if np.isnan(weight):
            raise InputError(
                tr("CATEGORY_WEIGHTS has no weight for “{}”. Give it a number.").format(label)
            )
    return {label_text(label): float(weight) for (label, _), weight in zip(rows, weights)}


# For the values that the engine does not take as they are.
_READERS: dict[str, Callable[[Any], Any]] = {
    "CATEGORY_WEIGHTS": _category_weights,
    "MODEL": lambda path: load_model(path) if path else None,
    "EMBEDDINGS": lambda path: load_embeddings(path) if path else None,
    "METHOD": Method,
    "CROSSWALK": lambda rows: read_crosswalk(rows) if isinstance(rows, Snapshot) else rows or {},
}
