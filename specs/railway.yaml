# yaml-language-server: $schema=../schemas/spec.schema.json
#
# Merging: an expert's graph meets one learned from the data.
# The graph is the expert's in "A Novel Algorithm for Merging Bayesian Networks" (Symmetry 15(7), 1461, 2023).
# The states are ours and the rows are SIMULATED from made-up tables: they say nothing about real accidents.
bnspec: 1
name: railway
description: Accidents at railway crossings, on simulated rows.

variables:
  Season: {states: [spring, summer, autumn, winter], ordered: false}
  Cause: {states: [driver, pedestrian, equipment], ordered: false}
  Electrification: [no, yes]
  Tracks: [single, multiple]
  Gauge: [narrow, standard]
  Road class: [local, regional, main]
  Region: {states: [east, centre, west], ordered: false}
  Severity: [no injury, moderate, serious, fatal]
  Damage: [low, high]
  Light injury: [no, yes]
  Severe injury: [no, yes]
  Killed: [no, yes]

data: railway.csv

edges:
  - Season -> Cause
  - Cause -> Electrification, Road class, Severity
  - Electrification -> Tracks, Gauge, Damage, Severity
  - Road class -> Severity
  - Road class, Gauge, Tracks -> Region
  - Severity -> Damage, Light injury, Severe injury, Killed

structure:
  forbidden: ["* -> Season"]

constraints:
  - constraint: P(Killed=yes | Severity=fatal, ...) >= 0.95
    why: An accident is called fatal when someone dies.

pipeline: merge

checks:
  - edge Severity -> Killed
  - P(Damage=high | Severity=fatal) > P(Damage=high | Severity=no injury)
  - auc(Damage | Severity, Electrification) >= 0.65
  - no rejected constraints
