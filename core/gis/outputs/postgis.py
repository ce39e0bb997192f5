"""Tables in PostGIS: filled under another name, and renamed in one transaction."""

from __future__ import annotations

import uuid
from contextlib import suppress
from typing import Any

from qgis.core import (
    QgsDataSourceUri,
    QgsFeatureRequest,
    QgsProviderConnectionException,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVectorLayerExporter,
)

from ...drafts import Draft
from ...errors import FileError
from ...language import tr
from ...progress import Progress
from .features import Output, fill

# PostgreSQL cuts longer names, which could then be those of other tables.
_NAME_BYTES = 63
_PATIENCE = "SET LOCAL lock_timeout = '10s'"


class PostgisTables(Draft):
    """The tables that one job writes to one database."""

    def __init__(self, uri: QgsDataSourceUri) -> None:
        self.name = tr("the database {}").format(uri.database() or uri.service()).strip()
        self.tables: list[QgsDataSourceUri] = []
        self._server = uri.connectionInfo(False)
        self._drafts: list[tuple[QgsDataSourceUri, QgsDataSourceUri]] = []

    def check(self) -> None:
        for uri in self.tables:
            if not 0 < len(uri.table().encode()) <= _NAME_BYTES:
                raise FileError(
                    tr("Give the table in {} a name of 1 to 63 bytes.").format(self.name)
                )
            if not uri.schema():
                uri.setSchema(self._run("SELECT current_schema()")[0][0] or "public")
            # A rehearsal finds missing rights and schemas, and views that need the old table.
            table = _quoted(uri.schema(), uri.table())
            create = f"CREATE TABLE {table} (shape geometry)"
            self._run(_PATIENCE, f"DROP TABLE IF EXISTS {table}", create, "ROLLBACK")

    def write(self, output: Output, uri: QgsDataSourceUri, progress: Progress) -> None:
        """Fill the draft of one of `tables`, which learns the name of its geometry column."""
        column = (uri.geometryColumn() or "geom") if output.shaped else ""
        uri.setDataSource(uri.schema(), uri.table(), column, "", uri.keyColumn())
        draft = QgsDataSourceUri(uri)
        # The table's indexes keep this name, so it starts like the table's own.
        name = f"{uri.table()[:8]}_draft_{uuid.uuid4().hex[:8]}"
        draft.setDataSource(uri.schema(), name, column, "", uri.keyColumn())
        self._drafts.append((draft, uri))
        written = self._export(output, draft, progress)
        layer = QgsVectorLayer(draft.uri(False), "", "postgres")
        found = sum(1 for _ in layer.getFeatures(QgsFeatureRequest().setNoAttributes()))
        if found != written:
            raise FileError(
                tr("Cannot write to {}: it kept {:,} of {:,} rows.").format(
                    self.name, found, written
                )
            )

    def publish(self) -> None:
        steps = [_PATIENCE]
        for draft, uri in self._drafts:
            old, new = (_quoted(each.schema(), each.table()) for each in (uri, draft))
            steps.append(f"DROP TABLE IF EXISTS {old}")
            steps.append(f"ALTER TABLE {new} RENAME TO {_quoted(uri.table())}")
        self._run(*steps)
        self._drafts.clear()

    def discard(self) -> None:
        for draft, _ in self._drafts:
            with suppress(FileError):
                self._run(f"DROP TABLE IF EXISTS {_quoted(draft.schema(), draft.table())}")

    def _export(self, output: Output, draft: QgsDataSourceUri, progress: Progress) -> int:
        exporter = QgsVectorLayerExporter(
            draft.uri(False), "postgres", output.fields, output.geometry_type, output.crs
        )
        if exporter.errorMessage():
            raise FileError(tr("Cannot write to {}: {}").format(self.name, exporter.errorMessage()))
        return fill(exporter, output.features, f"to {self.name}", progress)

    def _run(self, *statements: str) -> list[list[Any]]:
        """Statements that are sent together are one transaction."""
        provider = QgsProviderRegistry.instance().providerMetadata("postgres")
        try:
            return provider.createConnection(self._server, {}).executeSql("; ".join(statements))
        except QgsProviderConnectionException as error:
            reason = QgsDataSourceUri.removePassword(str(error))
            raise FileError(tr("Cannot write to {}: {}").format(self.name, reason)) from None


def _quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)
