"""An uploaded export, matched to the catalog."""

from matinee import progress
from matinee.errors import MatineeError
from matinee.query.answer import Answer
from matinee.query.exports import ExportRow, match_export
from matinee.query.history import WATCHED
from matinee.query.items import some_of
from matinee.server import schemas
from matinee.server.deployment import Deployment
from matinee.server.presenting import Json, Notes, rows_of
from matinee.server.upload_limits import check_upload


def matched(site: Deployment, ask: schemas.Upload, content: bytes) -> Json:
    check_upload(content)
    rec, _ = site.model_for().read()
    with progress.listening(notes := Notes()):
        rows = match_export(content, rec.finder, rec.data.feedback, ask.name)
    if len(rows) > schemas.MAX_HISTORY:
        raise MatineeError(f"the upload has more than {schemas.MAX_HISTORY:,} entries")
    offered = rec.answers.allowed()

    def labels(items: list[int]) -> list[Json]:
        return rows_of(Answer(rec.data.items, items, {}), ask.columns)

    found = [(row, row.position) for row in rows if row.position is not None]
    seen = [(row, at) for row, at in found if row.kind != "watchlist"]
    if missed := [row for row in rows if row.position is None]:
        notes.warn(f"matched {len(found):,} of {len(rows):,} entries; skipped {some_of([row.label for row in missed])}")
    return {
        "items": [label | _said(row) for label, (row, _) in zip(labels([at for _, at in seen]), seen, strict=True)],
        "watchlist": labels([at for row, at in found if row.kind == "watchlist" and offered[at]]),
        "guesses": [{"item": rec.data.items.ids[at], "for": row.label} for row, at in found if row.is_guess],
        "unmatched": [
            {"title": row.title or row.label, "year": row.year, **_said(row)}
            | {"candidates": labels([at for at in row.near if offered[at]])}
            for row in missed
        ],
        "notes": notes.texts,
    }


def _said(row: ExportRow) -> Json:
    """In the words that a posted history takes."""
    if row.kind == "watchlist":
        return {"watchlist": True}
    said: Json = {"rating": row.rating} if row.kind == "rating" else {"event": row.event or WATCHED}
    return said if row.time is None else said | {"timestamp": row.time}
