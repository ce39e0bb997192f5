"""What every report takes, and the layer that gives results their names."""

from __future__ import annotations

from .kinds import (
    Control,
    FieldParameter,
    FileOutput,
    FileParameter,
    FlagParameter,
    LayerParameter,
    TextParameter,
)

NAMES = LayerParameter(
    "NAMES",
    "Districts or place names, to name the results",
    "Each result is named after the district that holds most of it, or after the nearest place "
    "name. Results of one name are told apart by their side, such as north.",
    details="Without it, a result is named after its best-known point or its street, or else after "
    "where it lies.",
    unset="automatic",
    dispensable=True,
    control=Control("Names from", "Results"),
)
NAME_FIELD = FieldParameter(
    "NAME_FIELD",
    "Field of the names",
    "This field of that layer holds the names. Without it, a field such as “name” or “district” "
    "is taken.",
    unset="automatic",
    parent="NAMES",
    control=Control("Name field", "Results"),
    needs=lambda given: given["NAMES"],
)

NAMING = (NAMES, NAME_FIELD)

TITLE = TextParameter(
    "TITLE", "Title of the report", "The report opens with this.", unset="automatic"
)
LOGO = FileParameter(
    "LOGO",
    "Logo for the report",
    "This picture stands beside the title.",
    patterns="Pictures (*.png *.jpg *.jpeg *.svg)",
    advanced=True,
)
CREDIT = TextParameter(
    "CREDIT",
    "Credit for the data",
    "The report prints this, beside any credit that the layers carry themselves.",
    advanced=True,
)
PRINT_LAYOUT = FlagParameter(
    "PRINT_LAYOUT",
    "Add the report to the project as a print layout",
    "You can edit the layout, and then export it.",
    advanced=True,
)
REPORTING = (TITLE, LOGO, CREDIT, PRINT_LAYOUT)
REPORT = FileOutput(
    "REPORT",
    "Report",
    "It opens with the answer, a map and a table, and ends with the method and the limits.",
    details="It is a PDF if the name ends in `.pdf`, and else a web page. See "
    "[reports](guide/reports.md).",
    patterns="HTML files (*.html);;PDF files (*.pdf)",
)
