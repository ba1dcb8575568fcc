includes: [parts/three-splits.yaml]
title: DGAT with the Mahalanobis regularizer under shift
description: Each objective tries three weights, and plain DGAT three learning rates.
baseline: plain
backbones: [DGAT]
regularizers:
  - {label: plain, regularizer: none, search: {lr: [0.003, 0.01, 0.03]}}
  - label: penalty
    regularizer: {Mahalanobis: {objective: penalty}}
    search: {regularizer.Mahalanobis.weight: [1.0e-5, 0.0001, 0.001]}
  - label: floor
    regularizer: {Mahalanobis: {objective: floor, bound: 0.6}}
    search: {regularizer.Mahalanobis.weight: [0.01, 0.1, 1]}
