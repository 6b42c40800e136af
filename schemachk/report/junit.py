"""JUnit XML. A finding at or above `--fail-on` is a failure, and what could not be checked is skipped."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from schemachk.location import Location
from schemachk.report.lines import visible
from schemachk.report.run import Run, Subject, in_reading_order, portable_path, repro_lines
from schemachk.results.finding import reaches

_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def report(run: Run) -> str:
    root = Element("testsuites", name="schemachk")
    suite = SubElement(root, "testsuite", name=f"schemachk {run.command}")
    for subject in run.subjects:
        _add_subject(suite, subject, run)
    for gap in run.gaps:
        SubElement(_case(suite, "unresolved", str(gap.location), gap.location), "skipped", message=visible(gap.reason))
    for error in run.errors:
        SubElement(_case(suite, "not checked", str(error), error.location), "error", message=visible(error.message))
    for element in (root, suite):
        element.set("tests", str(len(suite)))
        element.attrib |= {total: str(len(suite.findall(f"*/{tag}"))) for total, tag in _TOTALS.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="us-ascii").decode()}\n'


def _add_subject(suite: Element, subject: Subject, run: Run) -> None:
    for finding in in_reading_order(subject.findings):
        name = " ".join(filter(None, (finding.rule, finding.operator)))
        case = _case(suite, subject.title or run.command, name, subject.location_of(finding))
        rows = [_xml_text(row) for row in (*subject.describe(finding), *repro_lines(finding))]
        if reaches([finding], run.fail_on):
            SubElement(case, "failure", type=finding.rule, message=rows[0]).text = "\n".join(rows)
        else:
            SubElement(case, "system-out").text = "\n".join(rows)
    if not reaches(subject.findings, run.fail_on):
        case = _case(suite, subject.title or run.command, subject.title or run.command, None)
        if subject.is_unknown:
            SubElement(case, "skipped", message="the verdict is unknown")
        if subject.accepted:
            SubElement(case, "system-out").text = _xml_text(subject.accepted)


def _case(suite: Element, group: str, name: str, location: Location | None) -> Element:
    case = SubElement(suite, "testcase", classname=_xml_text(group), name=_xml_text(name))
    if location is not None:
        case.set("file", _xml_text(portable_path(location.file)))
        if location.line:
            case.set("line", str(location.line))
    return case


def _xml_text(text: str) -> str:
    """Escape control characters, and the surrogates that Python uses for undecodable bytes in a file name."""
    return visible(text).encode(errors="backslashreplace").decode()
