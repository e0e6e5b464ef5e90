# yaml-language-server: $schema=../../schemas/spec.schema.json
#
# The made-up network behind railway.csv. It differs from the expert's graph, so that the merge has work to do:
#   bnspec sample specs/simulators/railway.yaml --rows 1378 --seed 0 --out specs/railway.csv
bnspec: 1
name: railway simulator

variables:
  Season: [spring, summer, autumn, winter]
  Cause: [driver, pedestrian, equipment]
  Electrification: [no, yes]
  Tracks: [single, multiple]
  Gauge: [narrow, standard]
  Road class: [local, regional, main]
  Region: [east, centre, west]
  Severity: [no injury, moderate, serious, fatal]
  Damage: [low, high]
  Light injury: [no, yes]
  Severe injury: [no, yes]
  Killed: [no, yes]

tables:
  Season: {p: {spring: 0.24, summer: 0.3, autumn: 0.24, winter: 0.22}}
  Cause:
    given:
      Season=winter: {driver: 0.7, pedestrian: 0.08, equipment: 0.22}
    p: {driver: 0.72, pedestrian: 0.22, equipment: 0.06}
  Electrification:
    given:
      Cause=pedestrian: {no: 0.3, yes: 0.7}
    p: {no: 0.7, yes: 0.3}
  Tracks: {noisy_or: {leak: 0.05, causes: {Electrification: 0.6}}}
  Gauge: {noisy_or: {leak: 0.92, causes: {Electrification: 0.95}}}
  Region:
    given:
      Electrification=no: {east: 0.25, centre: 0.3, west: 0.45}
      Electrification=yes: {east: 0.5, centre: 0.35, west: 0.15}
  Road class:
    given:
      Region=centre: {local: 0.25, regional: 0.4, main: 0.35}
    p: {local: 0.6, regional: 0.3, main: 0.1}
  Severity:
    noisy_max:
      leak: {no injury: 0.7, moderate: 0.22, serious: 0.05, fatal: 0.03}
      causes:
        Cause=pedestrian: {no injury: 0.1, moderate: 0.2, serious: 0.3, fatal: 0.4}
        Electrification=yes: {no injury: 0.7, moderate: 0.1, serious: 0.08, fatal: 0.12}
  Damage:
    noisy_or:
      leak: 0.1
      causes: {Electrification: 0.3, Severity=moderate: 0.2, Severity=serious: 0.4, Severity=fatal: 0.5}
  Light injury:
    noisy_or: {leak: 0.005, causes: {Severity=moderate: 0.99, Severity=serious: 0.25, Severity=fatal: 0.12}}
  Severe injury:
    noisy_or: {leak: 0.002, causes: {Severity=serious: 0.99, Severity=fatal: 0.1}}
  Killed:
    noisy_or: {leak: 0.001, causes: {Severity=fatal: 0.995}}
