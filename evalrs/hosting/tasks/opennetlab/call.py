"""Scoring a real call from the packets in its WebRTC log, and from its recordings."""

import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

from evalrs.errors import MissingInput
from evalrs.hosting.tasks.base import Scored
from evalrs.hosting.tasks.bundle import Bundle, Document
from evalrs.hosting.tasks.opennetlab import media
from evalrs.hosting.tasks.opennetlab.network import Packet, network_score
from evalrs.hosting.tasks.opennetlab.simulator import Scenario

MARKER = "remote_estimator_proxy.cc"
# That source file also logs in words. A packet's line is JSON, though it may be cut short.
_PACKET_LINE = re.compile(re.escape(MARKER) + r'[^{]{0,40}\{\s*("|$)')
_WRAP = 1 << 16

NETWORK = "Network score (of 70)"
VIDEO = "Video score"
AUDIO = "Audio score"
FINAL = "Final score"


def read_log(document: Document) -> tuple[list[Packet], int]:
    """The packets in order of arrival, and how many of their lines did not parse."""
    parsed = [_packet(line) for line in document.lines(any_encoding=True) if _PACKET_LINE.search(line)]
    packets = sorted(filter(None, parsed), key=lambda packet: packet.arrived_ms)
    if not packets:
        raise document.fault(f"no line has {MARKER} and a packetInfo. Give the receiver's log.")
    return _unwrapped(packets), len(parsed) - len(packets)


def _packet(line: str) -> Packet | None:
    try:
        info = json.loads(line[line.index("{", line.index(MARKER)) :])["packetInfo"]
        header = info["header"]
        return Packet(
            ssrc=int(_number(header["ssrc"])),
            sequence=int(_number(header["sequenceNumber"])),
            sent_ms=_number(header["sendTimestamp"]),
            arrived_ms=_number(info["arrivalTimeMs"]),
            payload=int(_number(info["payloadSize"])),
        )
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None


def _number(value: Any) -> float:
    if isinstance(value, bool) or not 0 <= float(value) < 2**53:
        raise ValueError(value)
    return float(value)


def _unwrapped(packets: list[Packet]) -> list[Packet]:
    """A 16-bit sequence number stands for the count nearest to its stream's highest so far."""
    already_wide = {packet.ssrc for packet in packets if packet.sequence >= _WRAP}
    highest: dict[int, int] = {}
    unwrapped = []
    for packet in packets:
        if packet.ssrc not in already_wide:
            top = highest.setdefault(packet.ssrc, packet.sequence)
            packet = packet._replace(sequence=top + (packet.sequence - top + _WRAP // 2) % _WRAP - _WRAP // 2)
            highest[packet.ssrc] = max(top, packet.sequence)
        unwrapped.append(packet)
    return unwrapped


def video_score(vmaf: float, ideal: float) -> float:
    return min(100.0, 100 * vmaf / ideal)


def audio_score(dnsmos: float, ideal: float) -> float:
    """All or nothing, on DNSMOS moved from 1..5 to 0..100."""
    return 100.0 if 25 * (dnsmos - 1) > 0.6 * 25 * (ideal - 1) else 0.0


def score_call(scenario: Scenario, reference: Bundle, call: Bundle) -> Scored:
    """final = 0.2 × video + 0.1 × audio + network. Without both recordings there is no final score."""
    log = call.only(".log") if call.ending_in(".log") else call.only(".log", ".txt")
    packets, skipped = read_log(log)
    network = network_score(packets, ideal_rate=scenario.ideal_rate)
    metrics = {NETWORK: network.total, **network.parts()}
    not_computed = {}
    for name, add in ((VIDEO, _add_video), (AUDIO, _add_audio)):
        try:
            add(metrics, scenario, reference, call)
        except MissingInput as error:
            not_computed[name] = str(error)
    if not_computed:
        not_computed[FINAL] = "It needs both the video score and the audio score."
    else:
        metrics = {FINAL: 0.2 * metrics[VIDEO] + 0.1 * metrics[AUDIO] + network.total, **metrics}
    note = f"A real call of {len(packets):,} packets. Packet lines skipped as unreadable: {skipped:,}."
    return Scored(metrics, not_computed=not_computed, notes=[note])


def _add_video(metrics: dict[str, float], scenario: Scenario, reference: Bundle, call: Bundle) -> None:
    received = _recording(call, media.VIDEO, "The call has no video file.")
    source = _recording(reference, media.VIDEO, "The reference has no video named source.", stem="source")
    metrics["VMAF"] = media.vmaf(received, source)
    lacking = "The reference has no ideal_vmaf and no video named ideal."
    ideal = scenario.ideal_vmaf or media.vmaf(
        _recording(reference, media.VIDEO, lacking, stem="ideal"), source, hidden=True
    )
    if ideal < 1:
        raise reference.fault("the ideal video is nothing like the source. Check both files.")
    metrics[VIDEO] = video_score(metrics["VMAF"], ideal)


def _add_audio(metrics: dict[str, float], scenario: Scenario, reference: Bundle, call: Bundle) -> None:
    metrics["DNSMOS"] = media.dnsmos(_recording(call, media.AUDIO, "The call has no audio file."))
    lacking = "The reference has no ideal_dnsmos and no audio named ideal."
    ideal = scenario.ideal_dnsmos or media.dnsmos(
        _recording(reference, media.AUDIO, lacking, stem="ideal"), hidden=True
    )
    metrics[AUDIO] = audio_score(metrics["DNSMOS"], ideal)


def _recording(bundle: Bundle, suffixes: tuple[str, ...], lacking: str, *, stem: str | None = None) -> Path:
    names = [name for name in bundle.ending_in(*suffixes) if stem in (None, PurePosixPath(name).stem)]
    if not names:
        raise MissingInput(f"{lacking} It would end in one of {', '.join(suffixes)}.")
    if len(names) > 1:
        raise bundle.fault(f"it holds both {names[0]!r} and {names[1]!r}. Keep one.")
    return bundle.path(names[0])
