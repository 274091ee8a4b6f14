"""What the board writes to teams."""

from evalrs.leaderboard.config import Config
from evalrs.leaderboard.entities import Entry, Team
from evalrs.leaderboard.text import local_time, number
from evalrs.tasks.base import Scored


def settings_for(config: Config, team: Team, email: str, token: str) -> str:
    """The lines of a team's upload.env."""
    lines = [f"EMAIL={email}"] if email else []
    lines += ["UPLOAD=1", f"LEADERBOARD_URL={config.url}", f"PARTICIPANT_ID={team.id}"]
    return "\n".join([*lines, f"LEADERBOARD_TOKEN={token}"])


def token_letter(config: Config, team: Team, email: str, token: str) -> str:
    return (
        f"Your team is registered for {config.title}.\n\n"
        "Paste these lines into upload.env, and keep them out of version control:\n\n"
        f"{settings_for(config, team, email, token)}\n\n"
        f"Then send a file with `evalrs upload FILE`, or at {config.url}/submit\n"
        "If you did not ask for this mail, ignore it.\n"
    )


def entry_letter(config: Config, entry: Entry, scored: Scored | None) -> tuple[str, str]:
    """The subject and the text. A private score is never in it."""
    arrived = f"{local_time(entry.arrived_at, config.zone)} {config.time_zone}"
    lines = [
        f"Entry {entry.id}: {entry.file_name}",
        f"Arrived: {arrived}",
        f"Phase: {entry.phase or 'none'}",
        "",
    ]
    if scored is None:
        lines += [entry.fault or "", "", "This entry has no rank and takes nothing from your quota."]
        return f"entry {entry.id} failed", "\n".join(lines) + "\n"
    for name, value in scored.metrics.items():
        interval = scored.intervals.get(name)
        bounds = f"  (95%: {number(interval[0])} to {number(interval[1])})" if interval else ""
        lines.append(f"{name}: {number(value)}{bounds}")
    lines += [f"{name}: not computed. {reason}" for name, reason in scored.not_computed.items()]
    lines += ["", *scored.notes, f"Details: {config.url}/entries/{entry.id}"]
    return f"entry {entry.id} is scored", "\n".join(lines) + "\n"
