"""A team's label for an entry, and the cause of a failure that was the board's fault."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("entries", sa.Column("label", sa.Text(), nullable=False, server_default=""))
    op.add_column("entries", sa.Column("cause", sa.Text()))
    # Until now, only the wording of the fault told these failures from a team's own.
    op.execute(
        "UPDATE entries SET cause = 'See the log of the server.' WHERE status = 'failed' "
        "AND (fault LIKE 'The board could not score this entry%' OR fault LIKE 'Scoring took over the limit%')"
    )
