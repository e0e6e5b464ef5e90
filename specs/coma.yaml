# yaml-language-server: $schema=../schemas/spec.schema.json
# CaMAP: the constraints shape the table. The twenty patients contradict them on purpose, so expect
# `rejected` warnings. On real cases, those are a reason to look again at the constraints and the data.
# The counts and the constraints are the worked example of "Constrained Adjusted Maximum a Posteriori
# Estimation of Bayesian Network Parameters" (Entropy 23(10), 1283, 2021). They are illustrative.
bnspec: 1
name: coma
description: Whether a brain tumour and raised serum calcium lead to a coma.

variables:
  Tumour: [no, yes]
  Calcium: [normal, raised]
  Coma: [no, yes]

data:
  path: coma.csv
  weight: patients

edges:
  - Tumour, Calcium -> Coma

constraints:
  - constraint: Tumour increases Coma
    why: A tumour presses on the brain.
  - constraint: Calcium increases Coma
    why: Too much calcium depresses the nervous system.
  - P(Coma=yes | Tumour=yes, Calcium=raised) >= P(Coma=yes | Tumour=no, Calcium=normal)

pipeline: camap

checks:
  - P(Coma=yes | Tumour=yes, Calcium=raised) > P(Coma=yes | Tumour=no, Calcium=normal)
  - Tumour independent of Calcium
  - rows = 20
