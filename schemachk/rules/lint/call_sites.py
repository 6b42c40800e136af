"""Rules about one use of `torch.ops` in Python code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from schemachk.domain.usage import CallSite
from schemachk.results.finding import Severity
from schemachk.rules.lint.catalogue import KnownSchema
from schemachk.rules.lint.rule_sets import CheckedCall, Fault, LintProblem, call_rules
from schemachk.schema.calls import CallCheck
from schemachk.schema.conversions import Fit
from schemachk.schema.literals import PassedValue, can_unpack, check_source_call
from schemachk.schema.model import Schema, namespace_of
from schemachk.text import count, listing, quoted, some, suggestion


@call_rules.rule("call-operator-missing", "error")
def call_operator_missing(subject: CheckedCall) -> Iterator[LintProblem]:
    """Python code uses an operator or an overload that does not exist.

    Looking it up raises `AttributeError`. It is an error for an `aten` operator that the target release lacks, and
    for one that the change under review removes. Otherwise it is a warning, since another build may define the name.

    Example:
        m.def("crop(Tensor x) -> Tensor");
        torch.ops.demo.corp(x)
    """
    site, catalogue = subject.site, subject.catalogue
    if site.is_alias or subject.candidates:
        return
    severity: Severity = "error"
    upgrade = ""
    if subject.was_removed:
        reason = "this change removes it"
    elif catalogue.is_own(site.name):
        reason, severity = "no such definition was found", "warning"
    elif releases := catalogue.releases_with(site.operator, _overload_name(site)):
        span = releases[0] if len(releases) == 1 else f"{releases[0]} to {releases[-1]}"
        reason = f"{catalogue.target.name} does not have it; it is in torch {span}"
        if later := [each for each in releases if _number(each) > _number(catalogue.target.version)]:
            upgrade = f"require torch {later[0]}, the first release that has it; or "
        # torch registers much of its other namespaces on import, or only in some builds.
        severity = "error" if namespace_of(site.operator) == "aten" else "warning"
    elif namespace_of(site.operator) == "aten":
        reason = "no release of torch has it"
    else:
        return
    if subject.was_removed or not catalogue.may_be_unread(site.name):
        used = "its `.default`" if subject.overloads and site.overload == "default" else "it"
        yield LintProblem(f"{used} is used here, but {reason}", upgrade + _missing_fix(subject), severity=severity)


@call_rules.rule("call-arguments-mismatch", "error")
def call_arguments_mismatch(subject: CheckedCall) -> Iterator[LintProblem]:
    """A Python call passes arguments that its operator's schema does not take.

    The call raises: it has too many or too few arguments, an unknown or repeated keyword, or a literal of the wrong
    type. Where an operator has several overloads, or its schema differs between builds, the call must fit none.

    Example:
        m.def("crop(Tensor x, int size) -> Tensor");
        torch.ops.demo.crop(x, size=224, pad=True)
    """
    values = subject.site.call and subject.site.call.values
    if values is None or not subject.candidates or _fitting(subject) or _may_be_explained(subject):
        return
    faults = [(list(_faults(known.schema, values)), known) for known in subject.candidates]
    closest, known = min(faults, key=lambda entry: len(entry[0]))
    causes = ", and ".join(fault.cause for fault in closest[:3])
    message = f"this call {causes}"
    if len({each.schema for each in subject.candidates}) > 1:
        message = f"this call fits none of its schemas; for the closest, it {causes}"
    shape = ", ".join(value.keyword or "_" for value in values)
    yield LintProblem(message, f"{listing(fault.fix for fault in closest[:3])}; {known.reference}", f"({shape})")


@call_rules.rule("call-results-mismatch", "error")
def call_results_mismatch(subject: CheckedCall) -> Iterator[LintProblem]:
    """The result of a Python call is unpacked into the wrong number of names.

    The assignment raises. One tensor or one list can be unpacked into any number, so those are not checked.

    Example:
        m.def("sort(Tensor x) -> (Tensor, Tensor, Tensor)");
        values, indices = torch.ops.demo.sort(x)
    """
    unpacking = subject.site.call and subject.site.call.unpacking
    fitting = _fitting(subject) if unpacking else []
    if not unpacking or not fitting or any(can_unpack(known.schema, unpacking) for known in fitting):
        return
    if not _may_be_explained(subject):
        names = f"{'at least ' if unpacking.has_star else ''}{count(unpacking.names, 'name')}"
        message = f"this call unpacks `{fitting[0].schema.printed_returns}` into {names}"
        results = len(fitting[0].schema.returns)
        fix = f"unpack it into {results} names" if results > 1 else "do not unpack it"
        yield LintProblem(message, f"{fix}; {fitting[0].reference}")


def _missing_fix(subject: CheckedCall) -> str:
    if subject.overloads:
        others = dict.fromkeys(known.schema.overload or "default" for known in subject.overloads)
        hint = suggestion(subject.site.overload or "", others)
        return f"use an overload that it has: {some(list(others), limit=8)}{hint}"
    similar = subject.catalogue.similar_names(subject.site.operator)
    hint = f"; did you mean `{similar[0]}`?" if similar else ""
    return f"use another operator, or guard this use with `hasattr`{hint}"


def _number(release: str) -> list[int]:
    return [int(part) for part in release.split(".") if part.isdigit()]


def _overload_name(site: CallSite) -> str | None:
    return "" if site.overload == "default" else site.overload


def _may_be_explained(subject: CheckedCall) -> bool:
    catalogue, site = subject.catalogue, subject.site
    may_be_other_overload = site.overload is None and catalogue.may_have_other_overloads(site.operator)
    return may_be_other_overload or catalogue.may_have_unread_schema(site.operator)


def _fitting(subject: CheckedCall) -> list[KnownSchema]:
    values = subject.site.call and subject.site.call.values
    return [
        known
        for known in subject.candidates
        if values is None or check_source_call(known.schema, values).fit is not Fit.FAILS
    ]


def _faults(schema: Schema, values: Sequence[PassedValue]) -> Iterator[Fault]:
    """What is wrong with the call, in words that follow "this call"."""
    check = check_source_call(schema, values)
    names = {argument.name for argument in schema.arguments}
    keywords = [values[index].keyword for index in check.refused if values[index].keyword]
    if len(keywords) < len(check.refused):
        given = sum(not value.keyword for value in values)
        taken = sum(not argument.kwarg_only for argument in schema.arguments)
        fix = (
            "drop the extra arguments" if taken == len(schema.arguments) else "use keywords for the arguments after `*`"
        )
        yield Fault(f"passes {count(given, 'argument')} by position, where the schema takes {taken}", fix)
    if unknown := [keyword for keyword in keywords if keyword not in names]:
        cause = f"passes the unknown {'keywords' if len(unknown) > 1 else 'keyword'} {quoted(unknown)}"
        yield Fault(cause, f"rename or drop {quoted(unknown)}")
    if repeated := [keyword for keyword in keywords if keyword in names]:
        yield Fault(f"passes {quoted(repeated)} twice", f"pass {quoted(repeated)} once")
    if check.missing:
        missing = quoted(schema.arguments[index].name for index in check.missing)
        yield Fault(f"gives no value for {missing}", f"pass {missing}")
    yield from _type_faults(schema, values, check)


def _type_faults(schema: Schema, values: Sequence[PassedValue], check: CallCheck) -> Iterator[Fault]:
    for index in check.wrong_type:
        argument, given = schema.arguments[check.targets[index]], values[index].type or ""
        words = "None" if given == "NoneType" else "a list" if "?" in given else f"a literal `{given}`"
        fix = f"give `{argument.name}` a value of type `{argument.type}`"
        yield Fault(f"passes {words} for `{argument.type} {argument.name}`", fix)
