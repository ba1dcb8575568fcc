includes: [parts/fixed-settings.yaml]
title: "DGAT, Figure 1: the linear head"
description: >
  The paper gives no numbers for this figure. It says that GCN- has the higher OOD score on 8 of the 11 splits, and the
  lower GAP on 8.
backbones: [GCN, GCN-]
