# yaml-language-server: $schema=../../schemas/spec.schema.json
#
# The made-up network behind plant.csv:
#   bnspec sample specs/simulators/plant.yaml --rows 2000 --seed 0 --out specs/plant.csv
bnspec: 1
name: plant simulator

variables:
  Storm: &flag [no, yes]
  Heat wave: *flag
  Old bearings: *flag
  Debris: *flag
  Power dip: *flag
  Filter blocked: *flag
  Valve stuck: *flag
  Low flow: *flag
  Cavitation: *flag
  Vibration: *flag
  Noise: *flag
  Seal leak: *flag
  Wet floor: *flag
  Fan stopped: *flag
  Motor hot: *flag
  Heat alarm: *flag
  Tank low: *flag
  Shutdown: *flag

tables:
  Storm: {p: {no: 0.75, yes: 0.25}}
  Heat wave: {p: {no: 0.8, yes: 0.2}}
  Old bearings: {p: {no: 0.7, yes: 0.3}}
  Valve stuck: {p: {no: 0.88, yes: 0.12}}
  Debris: {noisy_or: {leak: 0.1, causes: {Storm: 0.7}}}
  Power dip: {noisy_or: {leak: 0.04, causes: {Storm: 0.5, Heat wave: 0.4}}}
  Filter blocked: {noisy_or: {leak: 0.05, causes: {Debris: 0.65}}}
  Low flow: {noisy_or: {leak: 0.03, causes: {Filter blocked: 0.8, Valve stuck: 0.85}}}
  Cavitation: {noisy_or: {leak: 0.03, causes: {Low flow: 0.6}}}
  Tank low: {noisy_or: {leak: 0.08, causes: {Low flow: 0.7}}}
  Vibration: {noisy_or: {leak: 0.03, causes: {Cavitation: 0.7, Old bearings: 0.55}}}
  Noise: {noisy_or: {leak: 0.1, causes: {Vibration: 0.8}}}
  Seal leak: {noisy_or: {leak: 0.04, causes: {Vibration: 0.5}}}
  Wet floor: {noisy_or: {leak: 0.05, causes: {Seal leak: 0.85}}}
  Fan stopped: {noisy_or: {leak: 0.04, causes: {Power dip: 0.6}}}
  Motor hot: {noisy_or: {leak: 0.03, causes: {Fan stopped: 0.7, Heat wave: 0.45}}}
  Heat alarm: {noisy_or: {leak: 0.02, causes: {Motor hot: 0.9}}}
  Shutdown: {noisy_or: {leak: 0.02, causes: {Heat alarm: 0.7, Tank low: 0.5}}}
