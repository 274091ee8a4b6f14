"""The gate's checks as JUnit XML, which CI servers display."""

from collections.abc import Sequence
from xml.etree import ElementTree

from evalrs.analysis.comparison_text import plain
from evalrs.analysis.gate import Check


def junit_xml(checks: Sequence[Check], *, kind: str = "failure") -> bytes:
    """With `kind` "error", what did not pass is shown as a fault of the set-up and not of the model."""
    broken = sum(not check.passed for check in checks)
    counts = {"tests": str(len(checks)), "failures": "0", "errors": "0", f"{kind}s": str(broken)}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", {"name": "evalrs", **counts, "skipped": "0"})
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname="evalrs.check", name=plain(check.name))
        detail = plain(check.detail)  # XML cannot hold control characters
        if check.passed:
            ElementTree.SubElement(case, "system-out").text = detail
        else:
            ElementTree.SubElement(case, kind, message=detail).text = detail
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"
