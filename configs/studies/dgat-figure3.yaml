includes: [parts/good-splits.yaml, parts/search-space.yaml]
title: "DGAT, Figure 3: backbones under OOD algorithms"
description: >
  The paper gives no numbers for this figure. It says that DGAT leads on 9 of the 11 splits under IRM, by 3.6% on
  GOOD-Cora degree covariate, and on 9 under Mixup; and that VREx lifts DGAT by 7.0% over ERM on GOOD-Twitch concept.
  Under Mixup every backbone has a linear head, as in the paper.
baseline: DGAT
backbones: [GCN-, APPNP, DGAT]
algorithms: [ERM, IRM, VREx, GroupDRO, Mixup]
overrides:
  - {when: {algorithm: Mixup, backbone: [APPNP, DGAT]}, model.linear_head: true}
  - {when: {algorithm: Mixup, backbone: GCN-}, backbone: GCN}
