# yaml-language-server: $schema=../schemas/spec.schema.json
#
# Decomposition: the variables are split into small overlapping parts, which are learned apart and then joined.
# The rows are SIMULATED from a made-up pumping station. Every column is a variable.
bnspec: 1
name: plant
description: Faults and alarms of a pumping station, on simulated rows.

data: plant.csv

structure:
  tiers:
    - [Storm, Heat wave, Old bearings]
    - ...
    - [Shutdown]

pipeline:
  - decompose: {leaf_size: 6}

checks:
  - path Storm -> Shutdown
  - P(Low flow=yes | Filter blocked=yes) >= 2 * P(Low flow=yes | Filter blocked=no)
