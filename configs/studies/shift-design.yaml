includes: [parts/small-splits.yaml]
title: Attention, decoupling and the linear head under shift
description: The questions of DGAT's Tables 1 and 2 and Figure 1, on small graphs. All but GCN- have a linear head.
baseline: GCN
backbones:
  - GCN
  - GCN-
  - {label: GAT, backbone: GAT, model.linear_head: true}
  - {label: SGC, backbone: SGC, model.linear_head: true}
  - {label: APPNP (β=0), backbone: APPNP, model.linear_head: true, model.beta: 0}
  - {label: APPNP, backbone: APPNP, model.linear_head: true}
