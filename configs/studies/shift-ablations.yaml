includes: [parts/small-splits.yaml]
title: DGAT's ablations under shift
description: The question of DGAT's Table 6, on small graphs.
baseline: DGAT
backbones: [DGAT, DGAT-NoAttention, DGAT-Coupled, DGAT-LinearHead]
