"""Joint units. No dataset records its own, so they are recognised from the numbers."""

from dataclasses import dataclass

import numpy as np
from lerobot.utils.constants import ACTION, OBS_STATE

from ..columns import is_arm_joint, joint_name, spread_rows, starts_of
from ..errors import AmbientError
from ..profile import Columns
from .alignment import Alignment
from .matching import Features, names_of
from .recipe import Source

TICK = 360 / 4096  # degrees; the SO-100's and the Koch's servos alike
_FAR = 8  # a ratio of movement sizes that no difference in task explains


@dataclass
class Gauge:
    """What a source's numbers say of their units. Medians over episodes, so that a wild one changes nothing.

    Attributes:
        units: A guess; None for a robot that is not a LeRobot arm.
        ticks: Joint -> the size of one servo tick, where the readings lie on a lattice.
        travel: Joint -> how far an action ranges in a usual episode.
    """

    units: str | None
    ticks: dict[str, float]
    travel: dict[str, float]

    @classmethod
    def measure(cls, columns: Columns, lengths: np.ndarray, features: Features) -> "Gauge":
        names = [joint_name(name) for name in names_of(features[ACTION])]
        starts = starts_of(lengths)
        low, high = (np.median(ufunc.reduceat(columns[ACTION], starts), 0) for ufunc in (np.fmin, np.fmax))
        travel = dict(zip(names, (high - low).tolist(), strict=True))
        arm = [place for place, name in enumerate(names) if is_arm_joint(name) and np.isfinite(low[place])]
        if len(arm) < 3:
            return cls(None, {}, travel)

        # A policy's or a simulator's actions are continuous, but a servo's readings never are.
        key = OBS_STATE if OBS_STATE in columns else ACTION
        readings = columns[key][spread_rows(len(columns[key]), 100_000)]
        sizes = {joint_name(name): _lattice(readings[:, p]) for p, name in enumerate(names_of(features[key]))}
        ticks = {name: size for name, size in sizes.items() if size and is_arm_joint(name)}
        in_ticks_of_a_degree = (
            len(ticks) > 1 and np.median(np.abs(np.array([*ticks.values()]) / TICK - 1)) < 0.002
        )
        reach = np.maximum(-low, high)[arm].max()
        bent = [p for p in arm if names[p].endswith(("shoulder_lift", "elbow_flex"))]
        if reach > 500:
            units = "ticks"
        elif reach < 2 * np.pi and not ticks:
            units = "radians"
        elif reach <= 100.5 and not in_ticks_of_a_degree:
            units = "percent"
        else:  # the old calibration put zero at a straight arm, so these two joints were seldom negative
            units = "old_degrees" if bent and low[bent].min() > -20 and high[bent].min() > 120 else "degrees"
        return cls(units, ticks, travel)

    def to_degrees(self, units: str, joint: str) -> tuple[float, float]:
        """(scale, offset) from `units` to degrees in today's calibration."""
        if units == "percent":  # -100..100 spans each joint's calibrated range, which only the ticks reveal
            if joint not in self.ticks:
                raise AmbientError(
                    f"the range that -100..100 spans for {joint} does not show in the data. "
                    "Remove `units`, and state `scale` and `offset` for each joint."
                )
            return TICK / self.ticks[joint], 0.0
        if units == "old_degrees":
            if joint.endswith("shoulder_lift"):
                return -1.0, 90.0
            return 1.0, -90.0 if joint.endswith("elbow_flex") else 0.0
        return {"degrees": (1.0, 0.0), "radians": (180 / np.pi, 0.0), "ticks": (TICK, -180.0)}[units]


def _lattice(values: np.ndarray) -> float | None:
    """The spacing of which all `values` are multiples apart, if it could be a tick in degrees or percent."""
    gaps = np.diff(np.unique(values[np.isfinite(values)]).astype(float))
    gaps = gaps[gaps > 1e-4]
    if len(gaps) < 10 or not 0.02 < (least := float(np.quantile(gaps, 0.05, method="lower"))) < 0.5:
        return None
    near = gaps[gaps < 5.5 * least]
    multiples = np.rint(near / least)
    return (
        float(near.sum() / multiples.sum())
        if np.mean(np.abs(near / least - multiples) < 0.02) > 0.9
        else None
    )


def convert_units(
    alignment: Alignment,
    features: Features,
    source: Source,
    gauge: Gauge,
    target: Source,
    target_gauge: Gauge,
) -> None:
    """Put the source's `units`, `scale` and `offset` into its alignment, for action and state alike."""
    if source.units and not target.units:
        guess = f" (they look like {target_gauge.units})" if target_gauge.units else ""
        raise AmbientError(f"to convert from {source.units}, state the first target's `units` too{guess}.")
    scale, offset = (
        {joint_name(name): value for name, value in given.items()} for given in (source.scale, source.offset)
    )
    unknown = scale.keys() | offset.keys()
    for key in {ACTION, OBS_STATE} & alignment.columns.keys():
        column, joints = alignment.columns[key], [joint_name(name) for name in names_of(features[key])]
        unknown -= set(joints)
        for place, joint in enumerate(joints):
            factor, shift = 1.0, 0.0
            # A gripper is in percent of its opening whatever the joints are in.
            is_angle = is_arm_joint(joint) if any(map(is_arm_joint, joints)) else "gripper" not in joint
            if (
                source.units
                and target.units
                and source.units != target.units
                and is_angle
                and column.index[place] >= 0
            ):
                a, b = gauge.to_degrees(source.units, joint)
                c, d = target_gauge.to_degrees(target.units, joint)
                factor, shift = a / c, (b - d) / c
            column.scale[place] = factor * scale.get(joint, 1.0)
            column.offset[place] = shift * scale.get(joint, 1.0) + offset.get(joint, 0.0)
    if unknown:
        raise AmbientError(
            f"scale or offset names {', '.join(sorted(unknown))}; the joints are {', '.join(gauge.travel)}."
        )


def check_units(source: Source, gauge: Gauge, target: Source, target_gauge: Gauge) -> None:
    """Stop where a converted source is plainly not in the target's units, and propose the conversion."""
    stated = {joint_name(name) for name in (*source.scale, *source.offset)}
    theirs = target.units or target_gauge.units
    if (
        not source.units
        and not any(map(is_arm_joint, stated))
        and gauge.units
        and theirs
        and gauge.units != theirs
    ):
        raise AmbientError(
            f"its joints look like {gauge.units}, and the target's like {theirs}. If so, add "
            f"`units: {gauge.units}` to it and `units: {theirs}` to the first target. "
            "Otherwise state its `units`, or `scale` and `offset`."
        )
    ratios = {
        joint: target_gauge.travel[joint] / travel
        for joint, travel in gauge.travel.items()
        if travel > 0 and target_gauge.travel[joint] > 0 and joint not in stated
    }
    far = {joint: ratio for joint, ratio in ratios.items() if not 1 / _FAR < ratio < _FAR}
    if len(far) <= len(ratios) / 2:
        # One task may hardly use a joint. But `units` leaves the gripper alone, so that stays in doubt.
        far = {joint: ratio for joint, ratio in far.items() if source.units and "gripper" in joint}
    if far:
        mapping = ", ".join(f"{joint}: {ratio:.5g}" for joint, ratio in far.items())
        raise AmbientError(
            f"its movements are over {_FAR} times larger or smaller than the target's, so its units "
            "probably differ. State `units`, or the true factors (1 if they agree). "
            f"By size of movement they would be\n    scale: {{{mapping}}}"
        )
