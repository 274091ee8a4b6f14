"""`evalrs board policy`: a team may write under its own prefix, and neither read, list nor delete anything."""

import json
from collections.abc import Mapping
from typing import Any

from evalrs.errors import InputError
from evalrs.hosting.board.config import CONFIG_NAME
from evalrs.hosting.board.organizer import Organizer
from evalrs.hosting.board.store import teams
from evalrs.io.wording import listed, say

MAX_BYTES = 20 << 10  # of a bucket's policy on AWS


def policy_for(organizer: Organizer, who: str | None, principal: str | None) -> dict[str, Any]:
    """Return an S3 policy. For one team it is that of its IAM user; otherwise it is the bucket's only policy, which
    names every team.
    """
    if (settings := organizer.board.config.s3) is None:
        raise InputError(f"This board has no bucket. Fill in [s3] in {CONFIG_NAME}.")
    if who and not principal:
        return _policy(settings.bucket, {organizer.find(who).id: None})
    if principal:
        if not who:
            raise InputError(
                "--principal is one team's. Name the team: evalrs board policy DIR TEAM --principal ARN"
            )
        organizer.set_principal(organizer.find(who), principal)
    with organizer.board.database.reading() as connection:
        known = teams.with_principals(connection)
    if not any(known.values()):
        raise InputError(
            "No team has a principal. Give each its own: evalrs board policy DIR TEAM --principal ARN"
        )
    if lacking := [team.name for team, arn in known.items() if not arn]:
        say(f"This policy leaves out {listed(lacking)}. To add a team, run this with TEAM --principal ARN.")
    policy = _policy(settings.bucket, {team.id: arn for team, arn in known.items() if arn})
    if len(json.dumps(policy, separators=(",", ":"))) > MAX_BYTES:
        say(
            "AWS takes a bucket policy of 20 KB at most. Attach `evalrs board policy DIR TEAM` to each IAM user instead."
        )
    return policy


def _policy(bucket: str, principals: Mapping[str, str | None]) -> dict[str, Any]:
    statements = [
        {
            "Effect": "Allow",
            **({"Principal": {"AWS": arn}} if arn else {}),
            "Action": ["s3:PutObject", "s3:AbortMultipartUpload"],
            "Resource": f"arn:aws:s3:::{bucket}/{team_id}/*",
        }
        for team_id, arn in principals.items()
    ]
    return {"Version": "2012-10-17", "Statement": statements}
