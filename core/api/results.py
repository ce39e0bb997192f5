"""What the Python API gives back: GeoDataFrames that can write their report."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis.change import AreaChanges
from ..analysis.controls import Difference
from ..analysis.sites import Prospect, SiteStudy
from ..analysis.typology import Typology
from ..errors import InputError
from ..explain.names import NamedAnswer
from ..geodata import load_geopandas, match_row
from ..language import tr
from ..report.document import Document
from ..report.page import write_page
from .calls import calling
from .inputs import Places

geopandas, pandas = load_geopandas(), import_module("pandas")

Row = Mapping[str, Any]


class Result(geopandas.GeoDataFrame):  # type: ignore[name-defined]
    """A GeoDataFrame with the fields of the algorithm of the same job, and with its report.

    Attributes:
        details: The engine's own result, with all that the columns leave out.
        summary: The answer in a sentence or two, from `change`, `sites` and matched controls.
        balance: Of matched controls, the standardised differences before and after matching.
        backtest: From `sites`, the existing sites with what was predicted for each.
        impact: From `sites`, a table of what each place takes from each existing site.
    """

    details: Any = None
    summary = ""
    balance: Any = None
    backtest: Any = None
    impact: Any = None
    _document: Callable[[], Document] | None = None

    def write_report(self, path: str | Path, title: str = "") -> None:
        """Write the report as one web page, which needs no other file and no network."""
        with calling():
            if self._document is None:
                raise InputError(tr("A copy of a result has no report. Use the result itself."))
            document = self._document()
            write_page(path, replace(document, title=title or document.title))


def result(table: Any, document: Callable[[], Document], details: Any, **more: Any) -> Result:
    """A table with what belongs to it as a whole."""
    made = Result(table)
    # Past pandas, which would take a list or a table for a new column.
    made.__dict__.update(_document=document, details=details, **more)
    return made


def new_table(rows: Sequence[Row], shapes: Any) -> Any:
    """Rows with a GeoSeries of their shapes."""
    return geopandas.GeoDataFrame(list(rows), geometry=shapes)


def joined_table(places: Places, rows: Sequence[Row], positions: Sequence[int]) -> Any:
    """Rows beside the user's own at some `positions`, with their index, geometry and CRS.

    A column of theirs that has the name of one of ours gets _2 after it, as in the plugin.
    """
    theirs = places.table.iloc[list(positions)]
    ours = pandas.DataFrame(list(rows)).drop(columns=theirs.geometry.name, errors="ignore")
    for name in ("rank", "points", "fold", "worst_rank", "second", "like"):
        if name in ours and ours[name].dtype.kind == "f":
            ours[name] = ours[name].astype("Int64")
    theirs = theirs.rename(columns={name: f"{name}_2" for name in ours if name in theirs})
    for at, name in enumerate(ours):
        theirs.insert(at, name, ours[name].array)
    return theirs


def match_rows(answer: NamedAnswer, named: bool = True) -> list[Row]:
    """A row for each match. Candidates that have a column of names are not `named` again."""
    matches, rows = answer.answer.matches, []
    for match, name, (lon, lat), way in zip(matches, answer.names, answer.positions, answer.ways):
        first = {"query": answer.name, "rank": match.rank} | ({"name": name} if named else {})
        rows.append(first | match_row(match) | {"lon": lon, "lat": lat, "km": abs(way) / 1000})
    return list(rows)


def balance_table(balance: Sequence[Difference]) -> Any:
    return pandas.DataFrame(balance, columns=Difference._fields).set_index("variable")


def type_rows(typology: Typology) -> list[Row]:
    names = [tr("Too few points"), *(each.name for each in typology.types)]
    typical = {each.typical for each in typology.types}
    columns = typology.type, typology.second, typology.clarity, typology.points
    return [
        {
            "type": kind,
            "name": names[kind],
            "typical": row in typical,
            "second": second or None,
            "clarity": clarity,
            "points": points,
        }
        for row, (kind, second, clarity, points) in enumerate(zip(*map(np.ndarray.tolist, columns)))
    ]


def change_rows(changes: AreaChanges) -> list[Row]:
    return [
        {
            "change": changes.change[row],
            "changed": bool(changes.changed[row]),
            "gained": "; ".join(map(str, changes.gained[row])),
            "lost": "; ".join(map(str, changes.lost[row])),
            **{name: getattr(changes, name)[row] for name in ("before", "after", "net", "chance")},
            "unknown": bool(changes.unknown[row]),
        }
        for row in range(len(changes.areas))
    ]


def prospect_row(prospect: Prospect, site_names: Sequence[str]) -> Row:
    cells = {each.name: getattr(prospect, each.name) for each in fields(prospect)}
    cells["like"] = ", ".join(site_names[row] for row in prospect.like)
    del cells["together"]
    return {name: cell for name, cell in cells.items() if cell is not None and np.isscalar(cell)}


def impact_table(sites: Places, prospects: Sequence[Prospect]) -> Any:
    """What each place takes from each site, which goes by its label in the sites' index."""
    rows = [
        {"rank": place.rank, "site": sites.table.index[sites.rows[row]], "loss": loss}
        for place in sorted(prospects, key=lambda place: place.rank)
        for row, loss in place.losses.items()
    ]
    return pandas.DataFrame(rows, columns=["rank", "site", "loss"])


def backtest_table(sites: Places, study: SiteStudy) -> Any:
    """Every site, with what was predicted for it when it was left out."""
    test, names = study.backtest, ("actual", "predicted", "low", "high", "baseline", "surprise")
    columns = {name: values for name in names if (values := getattr(test, name)) is not None}
    of_site = {
        site: {"fold": test.fold[at] or None} | {name: each[at] for name, each in columns.items()}
        for at, site in enumerate(study.rows.tolist())
    }
    of_row = dict(zip(sites.rows, map(of_site.get, study.setting.same.tolist())))
    every = range(len(sites.table))
    return joined_table(sites, [of_row.get(row) or {} for row in every], every)
