"""False links, held-out AUC and interval coverage under survey weights and groups.

python -m tests.benchmarks.survey
"""

import numpy as np
import pandas as pd

import bnspec

ROWS, MEMBERS = 1000, 4
SURVEY = {"weight": {"column": "w", "kind": "survey"}}
SETTINGS = {
    "independent": {},
    "weights, uniform": SURVEY,
    "weights, lognormal": SURVEY,
    "households": {"group": "home"},
    "households, ungrouped": {"ignore": ["home"]},
}


def sample(setting, seed):
    """Ten unrelated columns of three equally likely states. A member has the household's value four times in five."""
    rng = np.random.default_rng(seed)
    cells, home = rng.integers(3, size=(ROWS, 10)), np.arange(ROWS) // MEMBERS
    extra = {}
    if setting.startswith("households"):
        shared = rng.integers(3, size=cells.shape)[home]
        cells, extra = np.where(rng.random(cells.shape) < 0.8, shared, cells), {"home": home}
    elif setting.startswith("weights"):
        extra = {"w": rng.integers(50, 3000, ROWS) if "uniform" in setting else rng.lognormal(0, 1, ROWS)}
    return pd.DataFrame(cells, columns=list("ABCDEFGHIJ")).assign(**extra)


def strata(share, weight, gaps, seed):
    """A share of the rows weigh more than the rest. Y is 1 in half of those, and in 30% of the others."""
    rng = np.random.default_rng(seed)
    heavy = rng.random(ROWS) < share
    frame = pd.DataFrame({"S": 1 * heavy, "Y": 1 * (rng.random(ROWS) < 0.3 + 0.2 * heavy)})
    return frame.mask(rng.random(frame.shape) < gaps).assign(w=np.where(heavy, weight, 1))


def main():
    for setting, data in SETTINGS.items():
        spec = {"bnspec": 1, "data": data}
        learning = spec | {"pipeline": "learn", "checks": ["auc(A) >= 0"]}
        learned = [bnspec.run(learning, data=sample(setting, seed)).record for seed in range(10)]
        fitted = (bnspec.run(spec, data=sample(setting, seed)).record for seed in range(50))
        rows = [table["rows"][0] for record in fitted for table in record["fit"]["tables"]]
        links = sum(len(record["edges"]) for record in learned)
        auc = np.mean([record["held_out"]["predictions"][0]["auc"] for record in learned])
        covered = np.mean([row["lower"][0] <= 1 / 3 <= row["upper"][0] for row in rows])
        print(f"{setting}: {links} links, AUC {auc:.2f}, coverage {covered:.0%}")
    spec = {"bnspec": 1, "data": SURVEY, "variables": {"S": [0, 1], "Y": [0, 1]}, "edges": ["S -> Y"]}
    for share, weight, gaps in ((0.05, 5, 0), (0.05, 5, 0.1), (0.1, 30, 0), (0.1, 30, 0.1)):
        fitted = (bnspec.run(spec, data=strata(share, weight, gaps, seed)).record for seed in range(200))
        truths = (share * weight / (share * weight + 1 - share), 0.3, 0.5)
        rows = ([row for table in record["fit"]["tables"] for row in table["rows"]] for record in fitted)
        pairs = (zip(own, truths, strict=True) for own in rows)
        covered = np.mean([[row["lower"][1] <= p <= row["upper"][1] for row, p in own] for own in pairs], axis=0)
        print(f"{share:.0%} weigh {weight}, {gaps:.0%} gaps: coverage of the share, the light and the heavy", covered)


if __name__ == "__main__":
    main()
