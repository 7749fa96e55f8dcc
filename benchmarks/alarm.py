"""Score the default verdict on a folder of labelled logs:  python benchmarks/alarm.py FOLDER

The folder holds one CSV file for each log, with the columns `time`, perhaps `rpm`, and one or more levels. Its
`index.csv` has a row for each log:

    file         the log's name
    group        its source. Each figure is a mean over the groups, so that no one source decides it.
    failed       whether the bearing failed at the end
    sound_until  the number of rows at the start in which it was sound
    worn_from    the row, from 0, from which its level stays at twice the healthy one; empty if it never does

A log that did not fail and spans over three months is a machine in service. Wear is also added to each of those.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import rul_nb as rul

# The factor on the level at 0%, 25%, 50%, 75% and 100% of the last quarter of the running readings.
ADDED_WEAR = {"steady": (1, 2, 3, 4, 5), "late": (1, 1.03, 1.2, 2, 5), "heals first": (1, 1.8, 1.2, 2.3, 5)}


def severities(log):
    return rul.predict(log).table.severity.astype(str)


def in_alarm(severity):
    return severity.isin(["alert", "danger"])


def added_wear_found(log, alarmed_anyway):
    """The share of running readings at threefold or more that are in alarm because of the added wear."""
    levels = log.drop(columns=["time", "rpm"], errors="ignore")
    first = levels.iloc[:, 0]
    running = (4 * first > first.quantile(0.95)) & (log.get("rpm", 1) > 0)
    progress, shares = running.cumsum() / running.sum(), []
    for factors in ADDED_WEAR.values():
        factor = np.where(running, np.interp(progress, np.linspace(0.75, 1, len(factors)), factors), 1)
        worn = log.assign(**levels.mul(factor, axis=0))
        shares.append((in_alarm(severities(worn)) & ~alarmed_anyway)[factor >= 3].mean())
    return np.mean(shares)


def score(log, label):
    """One log's figures, by their titles."""
    severity = severities(log)
    alarmed, days = in_alarm(severity), (log.time - log.time[0]) / pd.Timedelta(days=1)
    while_sound = alarmed[: label.sound_until * 19 // 20].mean()  # the label is uncertain near its end
    if not label.failed and days.iloc[-1] > 90:
        return {
            "Sound machines: time in alarm": while_sound,
            "Sound machines: time in watch": (severity == "watch").mean(),
            "Wear added: in alarm from threefold": added_wear_found(log, alarmed),
            "alarms": (days[alarmed].diff().fillna(np.inf) > 7).sum(),  # alarms within a week count as one
            "years": days.iloc[-1] / 365,
        }
    figures = {"Failures: in alarm while still sound": while_sound}
    if label.worn_from + 3 < len(log):
        figures["Failures: in alarm from twofold"] = alarmed[int(label.worn_from) + 2 :].mean()
    return figures | ({"ends in alarm": alarmed.iloc[-1], "ends ok": severity.iloc[-1] == "ok"} if label.failed else {})


def main(folder):
    labels = pd.read_csv(folder / "index.csv")
    logs = (pd.read_csv(folder / name, parse_dates=["time"]) for name in labels.file)
    scores = pd.DataFrame([score(*pair) for pair in zip(logs, labels.itertuples(), strict=True)], dtype=float)
    by_group = scores.filter(like=":").groupby(labels.group).mean().T
    print(by_group.assign(mean=by_group.mean(axis=1)).to_string(float_format="{:.1%}".format, na_rep=""))
    if "years" in scores:
        print(f"Sound machines: {scores.alarms.sum() / scores.years.sum():.2f} alarms a year")
    if "ends ok" in scores:
        ends = scores[["ends in alarm", "ends ok"]].sum()
        print(f"Of {labels.failed.sum()} failures, {ends.iloc[0]:.0f} end in alarm and {ends.iloc[1]:.0f} end ok")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
