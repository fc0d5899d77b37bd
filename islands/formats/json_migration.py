"""A JSON model of version 1, brought to the present version as it is read."""

import numpy as np

from islands.model.families.terms import Fields, read_numbers

# A version-1 curve is a s² + b s³, where s runs evenly over these scores along the parent's knots.
_CURVE_SCORES = np.linspace(-2.5, 2.5, 41)
_DEFAULT_TRANSFORM: Fields = {"centre": 0.0, "scale": 1.0, "log_shift": None}
_KNOTS_PER_STEP = 64  # the spline then differs from the curve by under 1e-4 of its coefficients


def _curve_as_spline(knots: list[float], coefficients: list[list[float]]) -> Fields:
    distinct, tie = np.unique(read_numbers(knots, len(_CURVE_SCORES)), return_inverse=True)
    scores = np.bincount(tie, _CURVE_SCORES) / np.bincount(tie)  # tied knots share their mean
    n_knots = 1 + _KNOTS_PER_STEP * (len(distinct) - 1)
    places = np.linspace(0, len(distinct) - 1, n_knots)
    fine_knots = np.interp(places, np.arange(len(distinct)), distinct)
    fine_knots = np.unique([*fine_knots, distinct[-1] + 1])
    fine_scores = np.interp(fine_knots, distinct, scores)
    values = np.column_stack((fine_scores**2, fine_scores**3)) @ np.array(coefficients, float)
    return {"kind": "spline", "knots": fine_knots.tolist(), "coefficients": values.tolist()}


def migrate_version_1(variables: list[Fields]) -> None:
    """Give each term its parent's transform, and turn each curve into a spline, in place."""
    transforms = {}
    for variable in variables:
        if "transform" in variable:
            variable["transform"] = _DEFAULT_TRANSFORM | variable["transform"]
            transforms[variable["name"]] = variable["transform"]
    for variable in variables:
        for term in variable.get("terms", ()):
            if term["parents"] and (transform := transforms.get(term["parents"][0])):
                term["transform"] = transform
                if term["kind"] == "curve":
                    term |= _curve_as_spline(transform["knots"], term["coefficients"])
