"""Holds each node, or pair of nodes, against the median of its kind.

Costs are natural logarithms here, in which more is slower. A node stands out if it is further from the
median than any healthy one is likely to be. It is `slower` only if it does so again when it is retested.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median, median_low
from typing import Any

import numpy as np
from scipy.special import chdtri, ndtri

from analysis.compare import conditions, statistics
from analysis.compare.comparison import identity
from analysis.compare.statistics import variance
from analysis.model.measurements import Better, Status
from analysis.model.results import Estimate
from analysis.model.studies import NodeRow, NodeVerdict
from analysis.model.trials import MeasuredPoint, Question
from analysis.studies import metrics

FALSE_ALARMS = 0.015  # the chance that any healthy node of a fleet stands out
USUAL_SPREAD = 0.01  # between healthy nodes; a few nodes say little of their own
USUAL_WEIGHT = 4  # the nodes that this counts for
WIDEST_LIMIT = math.log(1.08)  # a node that is surely this slow is named, however widely its kind spreads


@dataclass(frozen=True, slots=True)
class _Tested:
    """One metric of one point."""

    row: NodeRow
    passes: Mapping[int, Sequence[float]]  # the costs of its trials, by pass


def node_rows(points: Sequence[MeasuredPoint], question: Question) -> list[NodeRow]:
    """Return a row for each gating metric of each point. One that did not run has a single row."""
    estimates = metrics.by_point(points, question)
    groups: dict[str, list[tuple[MeasuredPoint, dict[metrics.MetricKey, Estimate]]]] = {}
    for point, found in zip(points, estimates, strict=True):
        groups.setdefault(identity(question.shared(point.params)), []).append((point, found))
    rows: list[NodeRow] = []
    peers: dict[tuple[object, ...], list[_Tested]] = {}
    for group, members in groups.items():
        wanted = metrics.speeds([found for _, found in members], question)
        for point, found in members:
            for each in _prepare(point, found, wanted, question):
                if isinstance(each, NodeRow):
                    rows.append(each)
                else:
                    row = each.row
                    peers.setdefault((group, row.kind, row.benchmark, row.size, row.metric), []).append(each)
    z = -float(ndtri(FALSE_ALARMS / max(sum(map(len, peers.values())), 1)))
    floor = math.log1p(max(question.threshold, question.fail_over or 0))
    return rows + [row for members in peers.values() for row in _Kind(members, z, floor).rows()]


def nodes_of(params: Mapping[str, Any], question: Question) -> list[str]:
    """Return the names of the node or the pair that a point is for."""
    return str(params[question.axis or ""]).split(",")


def _prepare(
    point: MeasuredPoint,
    found: Mapping[metrics.MetricKey, Estimate],
    wanted: Mapping[metrics.MetricKey, Estimate],
    question: Question,
) -> Iterator[NodeRow | _Tested]:
    """Each metric of a point that can be judged, and a finished row for each that cannot."""
    nodes, params = nodes_of(point.params, question), question.shared(point.params)
    hardware = conditions.summary(point.trials)
    parts = filter(None, [hardware.get("device_name"), hardware.get("cpu"), point.node_kind])
    kind = ", ".join(dict.fromkeys(parts))
    blank = NodeRow(nodes, point.benchmark, params, None, "", "", NodeVerdict.MISSING, kind)
    skipped = next(
        (each.reason or "skipped" for each in found.values() if each.status is Status.SKIPPED), None
    )
    if wrong := point.wrong_answers:
        yield replace(blank, verdict=NodeVerdict.WRONG, reason=wrong[0].reason)
    elif point.failure:
        yield replace(blank, reason=point.failure)
    elif point.untested or (skipped and found.keys().isdisjoint(wanted)):
        yield replace(blank, verdict=NodeVerdict.UNTESTED, reason=point.untested or skipped)
    elif not wanted:
        yield replace(blank, reason="no metric of speed gates; name one in compare.metrics")
    else:
        for key, example in wanted.items():
            row = replace(blank, benchmark=key[0], size=key[1], metric=key[2], unit=example.unit)
            own = found.get(key)
            if own is None or own.value is None or own.layout != example.layout or own.unit != example.unit:
                yield replace(row, reason=(own and own.reason) or "it lacks a metric that other nodes have")
            elif min(own.samples) <= 0:
                yield replace(row, value=own.value, reason="a value of 0 or less gives no ratio")
            else:
                yield _Tested(replace(row, value=own.value, better=own.better or Better.LOWER), _passes(own))


def _passes(found: Estimate) -> dict[int, list[float]]:
    sign = -1 if found.better is Better.HIGHER else 1
    costs: dict[int, list[float]] = {}
    for trial, value in zip(found.trials, found.samples, strict=True):
        costs.setdefault(trial.retest, []).append(sign * math.log(value))
    return {number: statistics.without_outliers(values) for number, values in costs.items()}


class _Kind:
    """One metric of the nodes of one kind: their median, their spread and their noise."""

    def __init__(self, members: Sequence[_Tested], z: float, floor: float) -> None:
        self._members, self._z, self._floor = members, z, floor
        first = [member.passes[0] for member in members if 0 in member.passes]
        means = [fmean(costs) for costs in first]
        self._count = len(means)
        # Of two middle nodes the faster counts, so that half of a few may be slow.
        self._median = median_low(means) if means else 0.0
        if len(members[0].row.nodes) > 1 and means:  # either end slows a pair, so most pairs may be slow
            quartile = sorted(means)[(len(means) - 1) // 4]
            self._median = quartile if self._median - quartile > WIDEST_LIMIT else self._median
        self._noise = _noise([costs for member in members for costs in member.passes.values()])
        observed, count = _spread([mean - self._median for mean in means])
        own = max(observed - self._noise / median(map(len, first)), 0) if first else 0.0
        self._spread = (count * own + USUAL_WEIGHT * USUAL_SPREAD**2) / (count + USUAL_WEIGHT)
        self._median_variance = math.pi / 2 * max(observed, self._spread) / max(self._count, 1)
        self._limit = max(floor, min(z * math.sqrt(self._spread + self._median_variance), WIDEST_LIMIT))
        self._shifts = self._measure_shifts()

    def rows(self) -> Iterator[NodeRow]:
        """Yield each member's row."""
        for member in self._members:
            if self._count < 2:
                reason = "no other node of its kind was measured"
                yield replace(member.row, verdict=NodeVerdict.UNSURE, reason=reason)
            else:
                yield self._judged(member)

    def _first(self, member: _Tested) -> tuple[float, float]:
        """How much slower than the median a member was in the first pass, and the error of that."""
        costs = member.passes[0]
        return fmean(costs) - self._median, math.sqrt(self._variance_of_mean(costs))

    def _variance_of_mean(self, costs: Sequence[float]) -> float:
        return max(self._noise, variance(costs) if len(costs) > 1 else 0.0) / len(costs)

    def _is_suspect(self, member: _Tested) -> bool:
        if 0 not in member.passes:  # a pair that was made to find which end of another is slow
            return True
        slowdown, error = self._first(member)
        return slowdown + 2 * error > self._limit

    def _measure_shifts(self) -> dict[int, tuple[float, float]]:
        """How much slower each retest was for healthy nodes too, as under other load, and its variance.

        Where noise made every node a suspect, those that did not look slow stand for the healthy ones.
        """
        retested = [member for member in self._members if len(member.passes) > 1 and 0 in member.passes]
        usual = [member for member in retested if self._first(member)[0] <= self._limit]
        return self._shifts_of(usual) | self._shifts_of([m for m in usual if not self._is_suspect(m)])

    def _shifts_of(self, controls: Sequence[_Tested]) -> dict[int, tuple[float, float]]:
        found: dict[int, list[tuple[float, float]]] = {}
        for member in controls:
            first = member.passes[0]
            for number, costs in member.passes.items():
                noise = self._variance_of_mean(costs) + self._variance_of_mean(first)
                found.setdefault(number, []).append((fmean(costs) - fmean(first), noise))
        return {
            number: (median(s for s, _ in shifts), fmean(noise for _, noise in shifts) / len(shifts))
            for number, shifts in found.items()
        }

    def _judged(self, member: _Tested) -> NodeRow:
        retests = [number for number in member.passes if number] if self._is_suspect(member) else []
        if retests:  # the first pass chose it, and so would count its bad luck against it
            shifts = [self._shifts.get(number, (0.0, 0.0)) for number in retests]
            costs = [c - s for n, (s, _) in zip(retests, shifts, strict=True) for c in member.passes[n]]
            slowdown = fmean(costs) - self._median
            error = math.sqrt(self._variance_of_mean(costs) + fmean(v for _, v in shifts) / len(shifts))
        else:
            costs, (slowdown, error) = list(member.passes[0]), self._first(member)
        verdict, reason = self._verdict(slowdown, error, bool(retests))
        at_first = self._first(member)[0] if retests and 0 in member.passes else 0.0
        if at_first > self._limit and verdict is not NodeVerdict.SLOWER:
            reason = "; ".join(filter(None, [reason, f"it was {math.expm1(at_first):.0%} slower at first"]))
        sign = -1 if member.row.better is Better.HIGHER else 1
        reach = 1.96 * math.sqrt(error**2 + self._median_variance)
        return replace(
            member.row,
            verdict=verdict,
            value=math.exp(sign * (self._median + slowdown)),
            median=math.exp(sign * self._median),
            speedup=math.exp(-slowdown),
            low=math.exp(-slowdown - reach),
            high=math.exp(-slowdown + reach),
            limit=math.expm1(self._limit),
            n=len(costs),
            reason=reason,
        )

    def _verdict(self, slowdown: float, error: float, retested: bool) -> tuple[NodeVerdict, str | None]:
        unusual = self._z * math.sqrt(self._spread + self._median_variance + error**2)
        clear = max(self._floor, min(unusual, WIDEST_LIMIT + self._z * error))
        if retested and slowdown > clear:
            return NodeVerdict.SLOWER, None
        if slowdown + 2 * error > self._limit:
            return NodeVerdict.UNSURE, "too noisy to tell" if retested else "it has not been measured again"
        return NodeVerdict.FASTER if -slowdown > clear else NodeVerdict.SAME, None


def _noise(samples: Sequence[Sequence[float]]) -> float:
    """The variance from trial to trial on a typical node. Erratic nodes do not raise it."""
    found = np.array([(variance(costs), len(costs) - 1) for costs in samples if len(costs) > 1])
    return float(np.median(found[:, 0] * found[:, 1] / chdtri(found[:, 1], 0.5))) if len(found) else 0.0


def _spread(distances: Sequence[float]) -> tuple[float, int]:
    """The variance of the nodes around their median, without those far from it, and its freedom."""
    rough = max(1.4826 * median_low(map(abs, distances)), USUAL_SPREAD) if distances else 0.0
    near = [distance for distance in distances if abs(distance) <= 3.2 * rough]
    return (variance(near), len(near) - 1) if len(near) > 1 else (0.0, 0)
